#include "runtime/main/Npy.h"

#include "runtime/core/Half.h"
#include "runtime/core/Tensors.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <sys/stat.h>
#include <unistd.h>

namespace sluice::runtime {

using namespace std::string_view_literals;

namespace {
struct NumPyType {
  std::string_view code;
  sluice_dtype dtype;
};
} // namespace

static constexpr NumPyType kTypes[] = {
    {"f2", SLUICE_FLOAT16}, {"f4", SLUICE_FLOAT32}, {"f8", SLUICE_FLOAT64}, {"i1", SLUICE_INT8},
    {"i2", SLUICE_INT16},   {"i4", SLUICE_INT32},   {"i8", SLUICE_INT64},   {"u1", SLUICE_UINT8},
    {"u2", SLUICE_UINT16},  {"u4", SLUICE_UINT32},  {"u8", SLUICE_UINT64},  {"b1", SLUICE_BOOL},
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
static void copyFromFortranOrder(std::string_view data, Array &array) {
  int64_t width = getDTypeBytes(array.dtype);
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
    return Problem{"it is an .npz archive; save the array alone with numpy.save"};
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

Result<Array> parseNpy(std::string_view content) {
  Result<std::string_view> header = takeHeader(content);
  if (!header)
    return header.getProblem();
  std::string_view description = findValue(*header, "descr");
  description = description.substr(0, description.find_first_of("'\""));
  const auto *type = std::ranges::find(kTypes, skip(description, "<>|="), &NumPyType::code);
  if (type == std::end(kTypes))
    return Problem{"its NumPy type '" + std::string(description) + "' is not a real number or a bool"};
  Result<std::vector<int64_t>> shape = parseShape(findValue(*header, "shape"));
  if (!shape)
    return shape.getProblem();

  Array array = {.dtype = type->dtype, .shape = *shape};
  int64_t bytes = countBytes(array.dtype, shape->data(), static_cast<int32_t>(shape->size()));
  if (std::ssize(content) < bytes)
    return Problem{"its data is cut short"};
  content = content.substr(0, bytes);
  array.bytes.assign(content.begin(), content.end());
  if (findValue(*header, "fortran_order").starts_with("True"))
    copyFromFortranOrder(content, array);
  int64_t width = getDTypeBytes(array.dtype);
  for (int64_t at = 0; description.starts_with('>') && at < bytes; at += width)
    std::reverse(array.bytes.begin() + at, array.bytes.begin() + at + width);
  return array;
}

Result<Array> readNpy(const std::string &path) {
  auto cannotRead = [&](const std::string &reason) { return Problem{"cannot read " + path + ": " + reason}; };
  FILE *file = std::fopen(path.c_str(), "rb");
  if (!file)
    return cannotRead(std::strerror(errno));
  std::string content;
  char block[1 << 16];
  while (!std::feof(file) && !std::ferror(file))
    content.append(block, std::fread(block, 1, sizeof block, file));
  int error = std::ferror(file) ? errno : 0;
  std::fclose(file);
  if (error != 0)
    return cannotRead(std::strerror(error));
  Result<Array> array = parseNpy(content);
  if (!array)
    return cannotRead(array.getProblem().message);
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

static std::string makeHeader(const sluice_tensor &tensor) {
  std::string fields = "{'descr': '";
  fields += getDTypeBytes(tensor.dtype) == 1 ? '|' : '<';
  fields += std::ranges::find(kTypes, tensor.dtype, &NumPyType::dtype)->code;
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

static bool writeFile(const std::string &path, const char *mode, const sluice_tensor &tensor) {
  FILE *file = std::fopen(path.c_str(), mode);
  if (!file)
    return false;
  std::string header = makeHeader(tensor);
  size_t bytes = countBytes(tensor.dtype, tensor.shape, tensor.rank);
  bool written = std::fwrite(header.data(), 1, header.size(), file) == header.size() &&
                 (bytes == 0 || std::fwrite(tensor.data, 1, bytes, file) == bytes);
  return std::fclose(file) == 0 && written;
}

Outcome writeNpy(const std::string &path, const sluice_tensor &tensor) {
  if (tensor.dtype == SLUICE_BFLOAT16) {
    Array floats = {SLUICE_FLOAT32, std::vector(tensor.shape, tensor.shape + tensor.rank),
                    convertElements(tensor.data, countElements(tensor), bfloat16ToFloat)};
    return writeNpy(path, floats.asTensor());
  }
  auto cannotWrite = [&] { return Problem{"cannot write " + path + ": " + std::strerror(errno)}; };
  // Renaming over a device, a pipe or a link such as /dev/stdout would replace it.
  struct stat existing = {};
  if (lstat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode))
    return writeFile(path, "wb", tensor) ? Outcome() : cannotWrite();

  std::string temporary = path + ".tmp" + std::to_string(getpid());
  if (writeFile(temporary, "wbx", tensor) && std::rename(temporary.c_str(), path.c_str()) == 0)
    return std::nullopt;
  Problem problem = cannotWrite();
  unlink(temporary.c_str());
  return problem;
}

} // namespace sluice::runtime
