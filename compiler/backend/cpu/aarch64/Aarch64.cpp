// Kernels use NEON and the few extensions below, whatever else a processor has. So a program asks for little,
// and the processor's name only chooses how LLVM orders the instructions.
#include "compiler/backend/InstructionSet.h"
#include "runtime/platform/CpuFeatures.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;

namespace sluice {

static constexpr StringLiteral kExtensions[] = {"+bf16", "+dotprod", "+i8mm"};

static constexpr DotInstruction kNeonInstructions[] = {
    {SLUICE_BFLOAT16, SLUICE_BFLOAT16, 128, "llvm.aarch64.neon.bfdot", "+bf16"},
    {SLUICE_UINT8, SLUICE_INT8, 128, "llvm.aarch64.neon.usdot", "+i8mm"},
    {SLUICE_INT8, SLUICE_INT8, 128, "llvm.aarch64.neon.sdot", "+dotprod"},
    {SLUICE_INT16, SLUICE_INT16, 128, "llvm.aarch64.neon.saddlp", "+neon", DotInstruction::AddsProducts},
};

static std::string listFeatures(llvm::function_ref<bool(StringRef)> has) {
  std::string features = "+neon";
  for (StringRef extension : llvm::make_filter_range(kExtensions, has))
    features += "," + extension.str();
  return features;
}

/// LLVM's default is a small core that runs in order, and it takes a Cortex-A76 for the much older A57. The
/// A76 and the N1 are one design.
static StringRef chooseSchedule(StringRef cpu) {
  return cpu.starts_with("armv") || cpu.starts_with("cortex-a76") ? "neoverse-n1" : cpu;
}

namespace {
struct Aarch64 : InstructionSet {
  StringRef getPortableName() const override { return "portable-arm"; }
  StringRef getBaseline() const override { return "armv8-a"; }
  ArrayRef<DotInstruction> getDotInstructions() const override { return kNeonInstructions; }

  /// As in C compilers, extensions may follow the name: `armv8.2-a+dotprod`.
  std::optional<std::string> findFeatures(StringRef name) const override {
    auto [cpu, modifiers] = name.split('+');
    llvm::AArch64::ExtensionSet extensions;
    const llvm::AArch64::ArchInfo *version =
        cpu.starts_with("armv") ? llvm::AArch64::parseArch(cpu) : nullptr;
    std::optional<llvm::AArch64::CpuInfo> processor =
        cpu == "generic" ? std::nullopt : llvm::AArch64::parseCpu(cpu);
    if (version)
      extensions.addArchDefaults(*version);
    else if (processor)
      extensions.addCPUDefaults(*processor);
    else
      return std::nullopt;
    for (StringRef modifier : llvm::split(modifiers, '+'))
      if (!modifier.empty() && !extensions.parseModifier(modifier))
        return std::nullopt;
    std::vector<StringRef> present;
    extensions.toLLVMFeatureList(present);
    return listFeatures([&](StringRef extension) { return llvm::is_contained(present, extension); });
  }

  /// LLVM does not ask the system about these extensions.
  std::pair<std::string, std::string> findNative() const override {
    StringRef name = llvm::sys::getHostCPUName();
    auto isPresent = [](StringRef extension) {
      return runtime::checkCpuFeatures(extension.drop_front().data()) == SLUICE_OK;
    };
    return {(findFeatures(name) ? name : getBaseline()).str(), listFeatures(isPresent)};
  }

  Target describe(StringRef name, StringRef features, StringRef tuned) const override {
    return {.architecture = Architecture::Aarch64,
            .name = name.str(),
            .baseProcessor = "generic",
            .scheduledFor = chooseSchedule(name.split('+').first).str(),
            .label = name.str(),
            .features = features.str(),
            .vectorRegisters = 32,
            .wantsPairs = tuned.contains("+bf16"),
            .widensHalves = true,
            .multipliesByLane = true};
  }

  std::vector<std::pair<std::string, std::string>> listVersions(bool withDots) const override {
    if (!withDots)
      return {{"armv8-a", "+neon"}};
    return {
        {"armv8-a", "+neon"}, {"armv8.4-a", "+neon,+dotprod"}, {"armv8.6-a", "+neon,+bf16,+dotprod,+i8mm"}};
  }
};
} // namespace

const InstructionSet &getAarch64() {
  static const Aarch64 kSet;
  return kSet;
}

} // namespace sluice
