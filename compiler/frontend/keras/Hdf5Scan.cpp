#include "compiler/frontend/keras/Hdf5Scan.h"
#include "llvm/ADT/StringExtras.h"

#include "sluice.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <fcntl.h>
#include <flatbuffers/flexbuffers.h>
#include <hdf5.h>
#include <hdf5_hl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using llvm::StringRef;

namespace sluice::keras {

/// The child's time on a processor: this much, and a second more for each so many bytes.
static constexpr rlim_t kLeastSeconds = 2;
static constexpr size_t kBytesPerSecond = 5'000'000;
/// No tensor is larger than its file by more than compression can explain.
static constexpr double kBestCompression = 1100;

namespace {
/// Of any kind of HDF5's objects. The library's functions fail on an invalid one, so it needs no check.
struct Handle {
  explicit Handle(hid_t id) : id(id) {}
  Handle(const Handle &) = delete;
  ~Handle() { H5Idec_ref(id); }
  operator hid_t() const { return id; } // NOLINT(google-explicit-constructor)

  hid_t id;
};
} // namespace

/// `read` fills a buffer with `count` items of the type.
static std::vector<std::string> readStrings(hid_t type, hssize_t count, size_t fileBytes,
                                            llvm::function_ref<herr_t(void *)> read) {
  size_t width = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || count <= 0 || width == 0 ||
      std::cmp_greater(count, fileBytes / width))
    return {};
  std::vector<std::string> texts;
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char *> pointers(count);
    if (read(static_cast<void *>(pointers.data())) < 0)
      return {};
    for (char *text : pointers) {
      texts.emplace_back(text ? text : "");
      H5free_memory(text);
    }
    return texts;
  }
  std::string padded(count * width, '\0');
  if (read(padded.data()) < 0)
    return {};
  for (size_t start = 0; start < padded.size(); start += width)
    texts.push_back(StringRef(padded).substr(start, width).rtrim('\0').str());
  return texts;
}

/// None for a type that Keras does not write.
static std::optional<sluice_dtype> findDType(hid_t type) {
  // Keras stores bfloat16 as bytes without a meaning.
  if (H5Tget_class(type) == H5T_OPAQUE && H5Tget_size(type) == 2)
    return SLUICE_BFLOAT16;
  if (H5Tget_class(type) == H5T_FLOAT && H5Tget_size(type) == 2 && H5Tget_order(type) == H5T_ORDER_LE)
    return SLUICE_FLOAT16;
  if (H5Tget_class(type) == H5T_STRING)
    return SLUICE_STRING;
  const std::pair<hid_t, sluice_dtype> known[] = {
      {H5T_IEEE_F32LE, SLUICE_FLOAT32}, {H5T_IEEE_F64LE, SLUICE_FLOAT64}, {H5T_STD_I8LE, SLUICE_INT8},
      {H5T_STD_U8LE, SLUICE_UINT8},     {H5T_STD_I32LE, SLUICE_INT32},    {H5T_STD_I64LE, SLUICE_INT64}};
  for (auto [stored, dtype] : known)
    if (H5Tequal(type, stored) > 0)
      return dtype;
  return std::nullopt;
}

namespace {
struct Scanner {
  bool scanFile();
  void scanObject(hid_t file, const char *path);
  void scanAttribute(hid_t object, const char *name);
  /// Gives the problem, if there is one.
  const char *scanDataset(hid_t data);

  void addTexts(const std::vector<std::string> &texts) {
    index.Vector([&] {
      for (const std::string &text : texts)
        index.String(text);
    });
  }

  StringRef content;
  flexbuffers::Builder index = {};
};
} // namespace

const char *Scanner::scanDataset(hid_t data) {
  Handle storage(H5Dget_create_plist(data));
  if (H5Pget_external_count(storage) != 0 || H5Pget_layout(storage) == H5D_VIRTUAL)
    return "is stored in another file, which is not read";
  Handle type(H5Dget_type(data));
  Handle space(H5Dget_space(data));
  std::vector<hsize_t> sizes(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  auto mostBytes = static_cast<double>(H5Tget_size(type));
  for (hsize_t size : sizes)
    mostBytes *= std::max(static_cast<double>(size), 1.0);
  std::optional<sluice_dtype> dtype = findDType(type);
  if (!dtype || mostBytes > kBestCompression * static_cast<double>(content.size()))
    return "has a type or a shape that Keras does not write";
  index.Int("dtype", *dtype);
  index.Vector("shape", [&] {
    for (hsize_t size : sizes)
      index.UInt(size);
  });

  hssize_t count = H5Sget_simple_extent_npoints(space);
  auto read = [&](void *buffer) { return H5Dread(data, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer); };
  if (dtype == SLUICE_STRING) {
    index.Key("texts");
    addTexts(readStrings(type, count, content.size(), read));
  } else if (haddr_t offset = H5Dget_offset(data); offset != HADDR_UNDEF) {
    index.UInt("offset", offset);
  } else if (std::vector<uint8_t> bytes(std::max<hssize_t>(count, 0) * H5Tget_size(type));
             read(bytes.data()) >= 0) {
    index.Key("bytes");
    index.Blob(bytes);
  }
  return nullptr;
}

void Scanner::scanAttribute(hid_t object, const char *name) {
  Handle attribute(H5Aopen(object, name, H5P_DEFAULT));
  Handle type(H5Aget_type(attribute));
  Handle space(H5Aget_space(attribute));
  index.String(name);
  addTexts(readStrings(type, H5Sget_simple_extent_npoints(space), content.size(),
                       [&](void *buffer) { return H5Aread(attribute, type, buffer); }));
}

void Scanner::scanObject(hid_t file, const char *path) {
  Handle object(H5Oopen(file, path, H5P_DEFAULT));
  auto visit = [](hid_t owner, const char *name, const H5A_info_t *, void *self) {
    static_cast<Scanner *>(self)->scanAttribute(owner, name);
    return 0;
  };
  index.Map([&] {
    index.String("path", path);
    index.Vector("attributes",
                 [&] { H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, visit, this); });
    if (const char *problem = H5Iget_type(object) == H5I_DATASET ? scanDataset(object) : nullptr)
      index.String("problem", problem);
  });
}

bool Scanner::scanFile() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // A file must not choose a library to be loaded.
  H5PLset_loading_state(0);
  hid_t file = H5LTopen_file_image(const_cast<char *>(content.data()), content.size(),
                                   H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE);
  // Only hard links stay within the file for certain.
  auto visit = [](hid_t root, const char *path, const H5L_info_t *link, void *self) {
    if (link->type == H5L_TYPE_HARD)
      static_cast<Scanner *>(self)->scanObject(root, path);
    return 0;
  };
  bool isWhole = false;
  index.Vector([&] {
    scanObject(file, "/");
    isWhole = H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, visit, this) >= 0;
  });
  index.Finish();
  return isWhole;
}

[[noreturn]] static void runChild(StringRef content, int output) {
  rlim_t seconds = kLeastSeconds + content.size() / kBytesPerSecond;
  rlimit time = {seconds, seconds};
  rlimit core = {0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &core);
  // A crash here is the file's fault, and not one to be reported.
  for (int signal : {SIGABRT, SIGBUS, SIGFPE, SIGSEGV})
    std::signal(signal, SIG_DFL);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  if (Scanner scanner{content}; scanner.scanFile())
    llvm::raw_fd_ostream(output, /*shouldClose=*/true) << llvm::toStringRef(scanner.index.GetBuffer());
  _exit(0);
}

llvm::Expected<MappedFile> scanHdf5(StringRef content) {
  int ends[2];
  pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0)
    return makeError("cannot start a process to read it: {0}", llvm::sys::StrError());
  if (child == 0)
    runChild(content, ends[1]);
  close(ends[1]);
  auto index = llvm::MemoryBuffer::getOpenFile(ends[0], "index", /*FileSize=*/-1);
  close(ends[0]);
  int status = 0;
  llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  StringRef bytes = index ? (*index)->getBuffer() : "";
  if (status != 0 || bytes.empty() || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(bytes.bytes_begin(), bytes.size()))
    return makeError("its HDF5 data is damaged, or has been cut short");
  return MappedFile(std::move(*index));
}

} // namespace sluice::keras
