#include "runtime/formats/arrays/Inputs.h"

#include "runtime/formats/arrays/Literal.h"
#include "runtime/formats/arrays/Npy.h"
#include "runtime/formats/arrays/Pictures.h"
#include "runtime/formats/arrays/WholeFiles.h"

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

Result<Array> readArrayFile(const std::string &source, std::string_view input, OnlyArray only) {
  std::optional<std::string> archive = findArchive(source);
  std::string path = archive.value_or(source);
  Result<std::string> content = readWholeFile(path);
  if (!content)
    return content.getProblem();
  bool hasKey = path != source;
  Result<Array> array =
      archive ? parseNpz(*content, hasKey ? std::string_view(source).substr(path.size() + 1) : input,
                         hasKey ? OnlyArray::Never : only)
              : parseNpy(*content);
  if (!array)
    return Problem{"cannot read " + path + ": " + array.getProblem().message};
  return array;
}

/// A string needs no quotes.
static bool isBareString(const std::string &source, int32_t dtype) {
  return dtype == SLUICE_STRING && !source.ends_with(".npy") && !findArchive(source) &&
         source.find_first_of("@[\"") != 0;
}

bool isImmediate(const std::string &source, int32_t dtype) {
  return source == kIndexSource || isBareString(source, dtype) || isLiteral(source);
}

static Array arrangeStrings(std::vector<std::string> strings, int32_t rank) {
  Array array = {.dtype = SLUICE_STRING,
                 .shape = std::vector<int64_t>(std::max(rank, strings.size() > 1 ? 1 : 0), 1)};
  if (!array.shape.empty())
    array.shape.front() = std::ssize(strings);
  array.strings = std::move(strings);
  return array;
}

static Result<Array> readBytes(std::span<const std::string> sources, int32_t rank) {
  std::vector<std::string> contents;
  for (const std::string &source : sources) {
    Result<std::string> content = readWholeFile(getSourcePath(source));
    if (!content)
      return content.getProblem();
    contents.push_back(std::move(*content));
  }
  return arrangeStrings(std::move(contents), rank);
}

Result<Array> readInput(std::span<const std::string> sources, const sluice_tensor_info &input,
                        OnlyArray only) {
  const std::string &source = sources.front();
  if (source.starts_with('@'))
    return readBytes(sources, input.rank);
  if (isBareString(source, input.dtype))
    return arrangeStrings({source}, input.rank);
  if (isLiteral(source))
    return parseLiteral(source, input.dtype);
  return namesPicture(source) ? readPicture(source, input) : readArrayFile(source, input.name, only);
}

} // namespace sluice::runtime
