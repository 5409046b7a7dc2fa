#include "runtime/main/Inputs.h"

#include "runtime/main/Literal.h"
#include "runtime/main/Npy.h"
#include "runtime/main/WholeFiles.h"

namespace sluice::runtime {

Result<Array> readInput(const std::string &source, int32_t dtype) {
  if (source.starts_with('@')) {
    Result<std::string> content = readWholeFile(source.substr(1));
    if (!content)
      return content.getProblem();
    return Array{.dtype = SLUICE_STRING, .strings = {*content}};
  }
  if (dtype == SLUICE_STRING && !source.ends_with(".npy") && !source.starts_with('[') &&
      !source.starts_with('"'))
    return Array{.dtype = SLUICE_STRING, .strings = {source}};
  Result<Array> array = isLiteral(source) ? parseLiteral(source, dtype) : readNpy(source);
  if (array && dtype == SLUICE_BFLOAT16 && array->dtype == SLUICE_FLOAT32)
    return toBFloat16(*array);
  return array;
}

} // namespace sluice::runtime
