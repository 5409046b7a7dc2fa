#include "tools/sluice/Driver.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csignal>

int main(int argc, char **argv) {
  llvm::InitLLVM crashHandlers(argc, argv);
  // A write to a closed pipe, or past a limit, then fails like any other.
  for (int signal : {SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
  llvm::setBugReportMsg("Sluice has crashed. Please report this, with the model if you can share it.\n");
  return sluice::runCommand(std::vector<std::string>(argv + 1, argv + argc));
}
