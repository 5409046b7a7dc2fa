#include "runtime/formats/arrays/Npy.h"

#include "runtime/base/Tensors.h"
#include "runtime/base/Utf8.h"
#include "runtime/formats/arrays/Elements.h"
#include "runtime/formats/arrays/WholeFiles.h"

#include <algorithm>
#include <charconv>
#include <span>

namespace sluice::runtime {

using namespace std::string_view_literals;

namespace {
struct NumPyType {
  std::string_view code;
  sluice_dtype dtype;
};
} // namespace

static constexpr NumPyType kTypes[] = {
    {"f2", SLUICE_FLOAT16},   {"f4", SLUICE_FLOAT32},     {"f8", SLUICE_FLOAT64}, {"i1", SLUICE_INT8},
    {"i2", SLUICE_INT16},     {"i4", SLUICE_INT32},       {"i8", SLUICE_INT64},   {"u1", SLUICE_UINT8},
    {"u2", SLUICE_UINT16},    {"u4", SLUICE_UINT32},      {"u8", SLUICE_UINT64},  {"b1", SLUICE_BOOL},
    {"c8", SLUICE_COMPLEX64}, {"c16", SLUICE_COMPLEX128},
};

static constexpr std::string_view kMagic = "\x93NUMPY";
/// The type `U` is UTF-32.
static constexpr int64_t kCharacterBytes = 4;

static std::string_view skip(std::string_view text, const char *letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The rest of the header, a Python dictionary, from where the value of `key` starts.
static std::string_view findValue(std::string_view header, std::string_view key) {
  size_t at = header.find(key);
  return at == std::string_view::npos ? "" : skip(header.substr(at + key.size()), "'\": ");
}

static Result<std::vector<int64_t>> parseShape(std::string_view text) {
  const Problem malformed = {"its header has no valid shape"};
  if (!text.starts_with('('))
    return malformed;
  std::vector<int64_t> shape;
  // Python 2 wrote an L after long integers.
  for (text = skip(text, "( "); !text.starts_with(')'); text = skip(text, "L, ")) {
    int64_t size = 0;
    auto [end, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc() || size < 0 || shape.size() == SLUICE_MAX_RANK)
      return malformed;
    shape.push_back(size);
    text.remove_prefix(end - text.begin());
  }
  return shape;
}

/// Copies elements that are stored with the first axis fastest into row-major order.
static void copyFromFortranOrder(std::string_view data, int64_t width, Array &array) {
  int64_t count = std::ssize(data) / width;
  for (int64_t source = 0; source < count; ++source) {
    int64_t rest = source;
    int64_t target = 0;
    for (int64_t size : array.shape) {
      target = target * size + rest % size;
      rest /= size;
    }
    std::copy_n(&data[source * width], width, &array.bytes[target * width]);
  }
}

/// Splits the header off `content`, leaving the data.
static Result<std::string_view> takeHeader(std::string_view &content) {
  if (content.starts_with("PK"))
    return Problem{"it is an archive, whose name must end with .npz"};
  if (!content.starts_with(kMagic))
    return Problem{"it is not a .npy file"};
  const Problem cutShort = {"its header is cut short"};
  size_t lengthStart = kMagic.size() + 2;
  if (content.size() < lengthStart + 4)
    return cutShort;
  char version = content[kMagic.size()];
  if (version < 1 || version > 3)
    return Problem{"it has an unknown version of the .npy format"};
  size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &content[lengthStart], lengthBytes);
  content.remove_prefix(lengthStart + lengthBytes);
  if (content.size() < length)
    return cutShort;
  std::string_view header = content.substr(0, length);
  content.remove_prefix(length);
  return header;
}

/// `text` is NumPy's name for a type, without the byte order. Gives the bytes of an element.
static Result<int64_t> parseType(std::string_view text, int32_t &dtype) {
  if (const auto *type = std::ranges::find(kTypes, text, &NumPyType::code); type != std::end(kTypes)) {
    dtype = type->dtype;
    return getDTypeBytes(dtype);
  }
  dtype = SLUICE_STRING;
  int32_t width = 0;
  if (text.find_first_of("SU") == 0 &&
      std::from_chars(text.begin() + 1, text.end(), width).ptr == text.end() && width > 0)
    return width * (text.starts_with('U') ? kCharacterBytes : 1);
  if (text.starts_with('O'))
    return Problem{"it holds Python's objects; save strings as strings.astype(str) or strings.astype(bytes)"};
  return Problem{"its NumPy type '" + std::string(text) + "' is not a number, a bool or a string"};
}

/// Gives nothing if one of them is no character.
static std::optional<std::string> encodeCharacters(std::string_view wide) {
  constexpr int32_t kLastCharacter = 0x10ffff;
  std::string text;
  for (; !wide.empty(); wide.remove_prefix(kCharacterBytes)) {
    int32_t character = 0;
    std::memcpy(&character, wide.data(), kCharacterBytes);
    if (character < 0 || character > kLastCharacter || isSurrogate(character))
      return std::nullopt;
    char bytes[4];
    text += encodeCharacter(character, bytes);
  }
  return text;
}

/// NumPy pads each string with zeros. Text becomes UTF-8.
static Outcome splitStrings(int64_t width, bool isText, Array &array) {
  for (int64_t at = 0; at < std::ssize(array.bytes); at += width) {
    std::string_view element(&array.bytes[at], width);
    std::optional<std::string> padded = isText ? encodeCharacters(element) : std::string(element);
    if (!padded)
      return Problem{"its strings are not valid Unicode"};
    array.strings.emplace_back(padded->data(), padded->find_last_not_of('\0') + 1);
  }
  array.bytes.clear();
  return std::nullopt;
}

/// Each part of a complex number, and each character of a text, is reversed by itself.
static void reverseByteOrder(std::string_view type, int64_t width, Array &array) {
  if (type.starts_with('c'))
    width /= 2;
  else if (array.dtype == SLUICE_STRING)
    width = type.starts_with('U') ? kCharacterBytes : 1;
  for (int64_t at = 0; at < std::ssize(array.bytes); at += width)
    std::reverse(array.bytes.begin() + at, array.bytes.begin() + at + width);
}

Result<Array> parseNpy(std::string_view content) {
  Result<std::string_view> header = takeHeader(content);
  if (!header)
    return header.getProblem();
  std::string_view description = findValue(*header, "descr");
  description = description.substr(0, description.find_first_of("'\""));
  Array array;
  std::string_view type = skip(description, "<>|=");
  Result<int64_t> width = parseType(type, array.dtype);
  if (!width)
    return width.getProblem();
  Result<std::vector<int64_t>> shape = parseShape(findValue(*header, "shape"));
  if (!shape)
    return shape.getProblem();

  array.shape = *shape;
  int64_t count = countElements(shape->data(), static_cast<int32_t>(shape->size()));
  if (std::ssize(content) / *width < count)
    return Problem{"its data is cut short"};
  content = content.substr(0, count * *width);
  array.bytes.assign(content.begin(), content.end());
  if (findValue(*header, "fortran_order").starts_with("True"))
    copyFromFortranOrder(content, *width, array);
  if (description.starts_with('>'))
    reverseByteOrder(type, *width, array);
  if (array.dtype == SLUICE_STRING)
    if (Outcome problem = splitStrings(*width, type.starts_with('U'), array))
      return *problem;
  return array;
}

static std::string makeHeader(const sluice_tensor &tensor, const std::string &type) {
  std::string fields = "{'descr': '" + type;
  fields += "', 'fortran_order': False, 'shape': (";
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    fields += std::to_string(tensor.shape[axis]) + ", ";
  fields += "), }";

  std::string header(kMagic);
  header += "\1\0"sv;
  int64_t start = std::ssize(header) + 2;
  int64_t length = alignUp(start + std::ssize(fields) + 1) - start;
  fields.resize(length - 1, ' ');
  header += {static_cast<char>(length & 0xff), static_cast<char>(length >> 8)};
  return header + fields + '\n';
}

static void writeStrings(const sluice_tensor &tensor, OutputFile &file) {
  std::span strings(static_cast<const sluice_string *>(tensor.data), countElements(tensor));
  size_t width = 1;
  for (const sluice_string &text : strings)
    width = std::max(width, text.length);
  file.write(makeHeader(tensor, "|S" + std::to_string(width)));
  for (const sluice_string &text : strings)
    file.write(std::string(text.data, text.length) + std::string(width - text.length, '\0'));
}

Outcome writeNpy(const std::string &path, const sluice_tensor &tensor) {
  if (tensor.dtype == SLUICE_BFLOAT16) {
    Array floats = {SLUICE_FLOAT32, std::vector(tensor.shape, tensor.shape + tensor.rank)};
    for (int64_t index = 0, count = countElements(tensor); index < count; ++index)
      appendReal(floats, getReal(tensor, index));
    return writeNpy(path, floats.asTensor());
  }
  OutputFile file(path);
  if (tensor.dtype == SLUICE_STRING) {
    writeStrings(tensor, file);
    return file.commit();
  }
  std::string type = getDTypeBytes(tensor.dtype) == 1 ? "|" : "<";
  file.write(
      makeHeader(tensor, type.append(std::ranges::find(kTypes, tensor.dtype, &NumPyType::dtype)->code)));
  file.write({static_cast<const char *>(tensor.data),
              static_cast<size_t>(countBytes(tensor.dtype, tensor.shape, tensor.rank))});
  return file.commit();
}

} // namespace sluice::runtime
