#include "runtime/main/Npy.h"

#include "runtime/core/Half.h"
#include "runtime/core/Tensors.h"
#include "runtime/main/WholeFiles.h"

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
  if (text.starts_with('S') && std::from_chars(text.begin() + 1, text.end(), width).ptr == text.end() &&
      width > 0)
    return int64_t{width};
  if (text.starts_with('U') || text.starts_with('O'))
    return Problem{"its strings are not bytes; save them as numpy.char.encode(strings.astype(str))"};
  return Problem{"its NumPy type '" + std::string(text) + "' is not a number, a bool or bytes"};
}

/// NumPy pads each string with zeros.
static void splitStrings(int64_t width, Array &array) {
  for (int64_t at = 0; at < std::ssize(array.bytes); at += width) {
    std::string_view padded(&array.bytes[at], width);
    array.strings.emplace_back(padded.data(), padded.find_last_not_of('\0') + 1);
  }
  array.bytes.clear();
}

Result<Array> parseNpy(std::string_view content) {
  Result<std::string_view> header = takeHeader(content);
  if (!header)
    return header.getProblem();
  std::string_view description = findValue(*header, "descr");
  description = description.substr(0, description.find_first_of("'\""));
  Array array;
  Result<int64_t> width = parseType(skip(description, "<>|="), array.dtype);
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
  if (array.dtype == SLUICE_STRING)
    splitStrings(*width, array);
  int64_t partWidth = description.starts_with(">c") ? *width / 2 : *width;
  for (int64_t at = 0; description.starts_with('>') && at < std::ssize(array.bytes); at += partWidth)
    std::reverse(array.bytes.begin() + at, array.bytes.begin() + at + partWidth);
  return array;
}

template <typename From, typename To>
static std::vector<char> convertElements(const void *data, int64_t count, To (*convert)(From)) {
  std::vector<char> bytes(count * sizeof(To));
  const auto *elements = static_cast<const From *>(data);
  std::transform(elements, elements + count, reinterpret_cast<To *>(bytes.data()), convert);
  return bytes;
}

Array toBFloat16(const Array &floats) {
  int64_t count = std::ssize(floats.bytes) / int64_t{sizeof(float)};
  return {SLUICE_BFLOAT16, floats.shape, convertElements(floats.bytes.data(), count, floatToBFloat16)};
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
    Array floats = {SLUICE_FLOAT32, std::vector(tensor.shape, tensor.shape + tensor.rank),
                    convertElements(tensor.data, countElements(tensor), bfloat16ToFloat)};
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
