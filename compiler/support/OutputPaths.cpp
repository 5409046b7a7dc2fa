#include "compiler/support/OutputPaths.h"

#include "compiler/support/Errors.h"
#include "runtime/base/Error.h"
#include "runtime/formats/StateFile.h"

using namespace mlir;

namespace sluice {

static runtime::Path toPath(const Twine &text) { return runtime::Path("%s", text.str().c_str()); }

bool isInput(StringRef path, ArrayRef<std::string> filesRead) {
  runtime::Path output = toPath(path);
  return llvm::any_of(filesRead, [&](StringRef input) {
    if (output.isSameFile(toPath(input)))
      return true;
    return input.consume_back(".index") && (output.isSameFile(runtime::getStatePath(toPath(input))) ||
                                            output.isSameFile(toPath(input + ".meta")));
  });
}

llvm::Error checkNoneIsInput(ArrayRef<std::string> outputs, ArrayRef<std::string> filesRead) {
  for (const std::string &path : outputs)
    if (isInput(path, filesRead))
      return makeError("the output {0} is a file of the model or the checkpoint; choose another name", path);
  return llvm::Error::success();
}

llvm::Error checkOutputPaths(ArrayRef<std::string> outputs, ArrayRef<std::string> filesRead) {
  if (llvm::Error error = checkNoneIsInput(outputs, filesRead))
    return error;
  for (auto [index, path] : llvm::enumerate(outputs)) {
    if (path.empty() || path == "-")
      continue;
    runtime::Path output = toPath(path);
    if (output.isFolder())
      return makeError("the output {0} is a folder; name a file", path);
    if (llvm::any_of(outputs.take_front(index),
                     [&](StringRef other) { return output.isSamePlace(toPath(other)); }))
      return makeError("two outputs are both called {0}; choose another name", path);
    if (runtime::checkWritable(output) != SLUICE_OK)
      return makeError("{0}", runtime::getLastReason());
  }
  return llvm::Error::success();
}

} // namespace sluice
