#include "compiler/driver/OutputPaths.h"

#include "dialects/common/Errors.h"
#include "runtime/checkpoint/StateFile.h"
#include "runtime/core/Error.h"

using namespace llvm;

namespace sluice {

static runtime::Path toPath(const Twine &text) { return runtime::Path("%s", text.str().c_str()); }

bool isInput(StringRef path, ArrayRef<std::string> filesRead) {
  runtime::Path output = toPath(path);
  return any_of(filesRead, [&](StringRef input) {
    if (output.isSameFile(toPath(input)))
      return true;
    return input.consume_back(".index") && (output.isSameFile(runtime::getStatePath(toPath(input))) ||
                                            output.isSameFile(toPath(input + ".meta")));
  });
}

Error checkNoneIsInput(ArrayRef<std::string> outputs, ArrayRef<std::string> filesRead) {
  for (const std::string &path : outputs)
    if (isInput(path, filesRead))
      return makeError("the output {0} is a file of the model or the checkpoint; choose another name", path);
  return Error::success();
}

Error checkOutputPaths(ArrayRef<std::string> outputs, ArrayRef<std::string> filesRead) {
  if (Error error = checkNoneIsInput(outputs, filesRead))
    return error;
  for (auto [index, path] : enumerate(outputs)) {
    if (path.empty() || path == "-")
      continue;
    runtime::Path output = toPath(path);
    if (output.isFolder())
      return makeError("the output {0} is a folder; name a file", path);
    if (any_of(outputs.take_front(index), [&](StringRef other) { return output.isSamePlace(toPath(other)); }))
      return makeError("two outputs are both called {0}; choose another name", path);
    if (runtime::checkWritable(output) != SLUICE_OK)
      return makeError("{0}", runtime::getLastReason());
  }
  return Error::success();
}

} // namespace sluice
