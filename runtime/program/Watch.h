// The files that a program writes if it was compiled with `--watch`.
#pragma once

namespace sluice::runtime {

inline const char *watchFolder = "watch";

} // namespace sluice::runtime
