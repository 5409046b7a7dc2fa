// Reads and lowers a file of Keras, TensorFlow Lite or TensorFlow.js. The seeds decide which.
#include "test/fuzz/Scratch.h"
#include "tools/sluice/Driver.h"

using namespace sluice;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string path = fuzz::writeScratchFile("model", {reinterpret_cast<const char *>(data), size});
  runCommand({"compile", path, "--stop-after=lower", "-o", fuzz::getScratchPath("model.mlir")});
  return 0;
}
