#include "runtime/main/Inputs.h"

#include "runtime/main/Literal.h"
#include "runtime/main/Npy.h"
#include "runtime/main/Npz.h"
#include "runtime/main/Pictures.h"
#include "runtime/main/WholeFiles.h"

namespace sluice::runtime {

static std::optional<std::string> findArchive(const std::string &source) {
  constexpr std::string_view kBeforeKey = ".npz:";
  if (size_t at = source.find(kBeforeKey); at != std::string::npos)
    return source.substr(0, at + kBeforeKey.size() - 1);
  return source.ends_with(".npz") ? std::optional(source) : std::nullopt;
}

std::string getSourcePath(const std::string &source) {
  if (source.starts_with('@'))
    return source.substr(1);
  return namesPicture(source) ? getPicturePath(source) : findArchive(source).value_or(source);
}

Result<Array> readArrayFile(const std::string &source, std::string_view input) {
  std::optional<std::string> archive = findArchive(source);
  std::string path = archive.value_or(source);
  Result<std::string> content = readWholeFile(path);
  if (!content)
    return content.getProblem();
  bool hasKey = path != source;
  Result<Array> array =
      archive ? parseNpz(*content, hasKey ? std::string_view(source).substr(path.size() + 1) : input, !hasKey)
              : parseNpy(*content);
  if (!array)
    return Problem{"cannot read " + path + ": " + array.getProblem().message};
  return array;
}

Result<Array> readInput(const std::string &source, const sluice_tensor_info &input) {
  if (source.starts_with('@')) {
    Result<std::string> content = readWholeFile(source.substr(1));
    if (!content)
      return content.getProblem();
    return Array{.dtype = SLUICE_STRING, .strings = {*content}};
  }
  if (input.dtype == SLUICE_STRING && !source.ends_with(".npy") && !findArchive(source) &&
      !source.starts_with('[') && !source.starts_with('"'))
    return Array{.dtype = SLUICE_STRING, .strings = {source}};
  if (isLiteral(source))
    return parseLiteral(source, input.dtype);
  Result<Array> array = namesPicture(source) ? readPicture(source, input) : readArrayFile(source, input.name);
  if (array && input.dtype == SLUICE_BFLOAT16 && array->dtype == SLUICE_FLOAT32)
    return toBFloat16(*array);
  return array;
}

} // namespace sluice::runtime
