// PNG and JPEG files as inputs, with the pixels that TensorFlow's decoders give.
#pragma once

#include "runtime/base/Result.h"
#include "runtime/formats/arrays/Array.h"

namespace sluice::runtime {

/// Whether it is like `F.png`, `F.jpg` or `F.jpeg:-1..1`.
bool namesPicture(const std::string &source);
/// Without the range.
std::string getPicturePath(const std::string &source);

/// Gives [1, height, width, channels], without the first or the last size if the input has none. Floats go
/// from 0 to 255 unless the source ends with another range.
Result<Array> readPicture(const std::string &source, const sluice_tensor_info &input);

} // namespace sluice::runtime
