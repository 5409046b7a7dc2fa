#include "compiler/backend/cuda/toolkit/Ptxas.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace sluice::cuda {

static std::string readIfThere(const Twine &path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

Expected<std::vector<Cubin>> assemble(StringRef ptx, StringRef names) {
  std::vector<Gpu> gpus;
  Toolkit toolkit;
  if (Error error = joinErrors(Gpu::parse(names).moveInto(gpus), Toolkit::find().moveInto(toolkit)))
    return error;
  SmallString<128> folder;
  if (std::error_code problem = sys::fs::createUniqueDirectory("sluice", folder))
    return makeError("cannot make a temporary folder: {0}", problem.message());
  scope_exit remove([&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string source = (folder + "/kernels.ptx").str();
  if (Error error = writeToOutput(source, [&](raw_ostream &stream) {
        stream << ptx;
        return Error::success();
      }))
    return error;

  std::string assembler = toolkit.getAssembler();
  auto getPath = [&](const Gpu &gpu, StringRef ending) {
    return (folder + "/" + gpu.getName() + ending).str();
  };
  std::vector<sys::ProcessInfo> processes;
  for (const Gpu &gpu : gpus) {
    std::string log = getPath(gpu, ".log");
    processes.push_back(sys::ExecuteNoWait(
        assembler, {assembler, "-arch", gpu.getName(), source, "-o", getPath(gpu, ".cubin")}, std::nullopt,
        {StringRef(), StringRef(log), StringRef(log)}));
  }
  std::vector<Cubin> cubins;
  Error failures = Error::success();
  for (auto [gpu, process] : zip_equal(gpus, processes)) {
    if (process.Pid != sys::ProcessInfo::InvalidPid && sys::Wait(process, std::nullopt).ReturnCode == 0)
      cubins.push_back({gpu.capability, readIfThere(getPath(gpu, ".cubin"))});
    else if (!failures)
      failures = makeError("{0} has failed for {1}\n{2}", assembler, gpu.getName(),
                           readIfThere(getPath(gpu, ".log")));
  }
  if (failures)
    return failures;
  return cubins;
}

} // namespace sluice::cuda
