// SentencePiece's tokenizers, by its own library.
#pragma once

#include "runtime/base/Error.h"

#include <string_view>

namespace sluice::runtime {

/// For the compiler. If the model cannot be loaded, it gives false and the reason.
bool checkSentencePieceModel(std::string_view model, Message &problem);

} // namespace sluice::runtime
