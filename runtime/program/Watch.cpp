#include "runtime/program/Watch.h"

#include "runtime/base/Files.h"
#include "runtime/formats/arrays/Npy.h"
#include "runtime/ops/Call.h"

#include <cctype>

using namespace sluice::runtime;

/// A name from the model must not lead out of the folder. A scope becomes a folder within it.
static std::string toRelativePath(std::string_view name) {
  std::string path;
  for (char letter : name) {
    bool isFirst = path.empty() || path.back() == '/';
    bool isSafe = std::isalnum(static_cast<unsigned char>(letter)) || letter == '-' ||
                  (!isFirst && (letter == '/' || letter == '.' || letter == ':'));
    path += isSafe ? letter : '_';
  }
  return path;
}

/// Takes the iterations, a tensor's name and its value.
SLUICE_OP(debug_watch) {
  if (!call.writesForAll())
    return true;
  std::string path = std::string(watchFolder) + "/" + toRelativePath(call.text(1)) + ".call" +
                     std::to_string(call.context.number);
  for (int64_t iteration : call.input<int64_t>(0))
    path += ".i" + std::to_string(iteration);
  path += ".npy";
  makeFolders(Path("%s", path.c_str()).getFolder());

  const sluice_view &view = call.getInput(2);
  Array array{.dtype = view.dtype, .shape = {view.shape, view.shape + view.rank}};
  for (int64_t index = 0; view.dtype == SLUICE_STRING && index < countElements(view.shape, view.rank);
       ++index)
    array.strings.emplace_back(call.text(2, index));
  sluice_tensor tensor = array.asTensor();
  if (view.dtype != SLUICE_STRING)
    tensor.data = view.data;
  Outcome problem = writeNpy(path, tensor);
  return !problem || call.fail(SLUICE_FAILED_PRECONDITION, "%s", problem->message.c_str());
}
