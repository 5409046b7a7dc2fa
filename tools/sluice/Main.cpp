#include "compiler/driver/Driver.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

int main(int argc, char **argv) {
  llvm::InitLLVM crashHandlers(argc, argv);
  llvm::setBugReportMsg("Sluice has crashed. Please report this, with the model if you can share it.\n");
  return sluice::runCommand(std::vector<std::string>(argv + 1, argv + argc));
}
