#include "personalities/edits.hpp"
