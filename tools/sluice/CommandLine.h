// Turns the words after `sluice` into options.
#pragma once

#include "compiler/pipeline/Options.h"

namespace sluice {

enum class Command : uint8_t { Compile, Run, Inspect, Export, Verify };

llvm::Expected<Command> findCommand(llvm::StringRef name);

/// `words` follow the command's name. An error means wrong flags.
llvm::Expected<Options> parseOptions(Command command, llvm::ArrayRef<std::string> words);

} // namespace sluice
