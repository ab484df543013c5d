#include "lua-free-config/options.hpp"
