#pragma once

#include "personalities/edits.hpp"

namespace jobshell {

// LD_PRELOAD has no way to quote its separators.
bool can_be_preloaded(const std::string& path);

// A container seldom sees jobshell's installation, but shares /tmp and /dev/shm. So for the edits
// that ask for it, this copies the native client into one of the job's directories on this node,
// and names the copy instead. If neither directory will do, the installed one stays.
std::vector<Edit> with_client_copied(std::vector<Edit> edits, const std::string& tmp_dir,
                                     const std::string& shm_dir);

} // namespace jobshell
