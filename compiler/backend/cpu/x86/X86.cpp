#include "compiler/backend/InstructionSet.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;

namespace sluice {

static constexpr StringLiteral kPairsFeature = "+avx512bf16";
static constexpr StringLiteral kCodesFeature = "+avx512vnni";

/// VPMADDUBSW would be faster than VPMADDWD, but it saturates.
static constexpr DotInstruction kInstructions[] = {
    {SLUICE_BFLOAT16, SLUICE_BFLOAT16, 128, "llvm.x86.avx512bf16.dpbf16ps.128", kPairsFeature},
    {SLUICE_BFLOAT16, SLUICE_BFLOAT16, 256, "llvm.x86.avx512bf16.dpbf16ps.256", kPairsFeature},
    {SLUICE_BFLOAT16, SLUICE_BFLOAT16, 512, "llvm.x86.avx512bf16.dpbf16ps.512", kPairsFeature},
    {SLUICE_UINT8, SLUICE_INT8, 128, "llvm.x86.avx512.vpdpbusd.128", kCodesFeature},
    {SLUICE_UINT8, SLUICE_INT8, 256, "llvm.x86.avx512.vpdpbusd.256", kCodesFeature},
    {SLUICE_UINT8, SLUICE_INT8, 512, "llvm.x86.avx512.vpdpbusd.512", kCodesFeature},
    {SLUICE_UINT8, SLUICE_INT8, 128, "llvm.x86.avx512.vpdpbusd.128", "+avxvnni"},
    {SLUICE_UINT8, SLUICE_INT8, 256, "llvm.x86.avx512.vpdpbusd.256", "+avxvnni"},
    {SLUICE_INT16, SLUICE_INT16, 128, "llvm.x86.sse2.pmadd.wd", "+sse2", DotInstruction::GivesTotals},
    {SLUICE_INT16, SLUICE_INT16, 256, "llvm.x86.avx2.pmadd.wd", "+avx2", DotInstruction::GivesTotals},
    {SLUICE_INT16, SLUICE_INT16, 512, "llvm.x86.avx512.pmaddw.d.512", "+avx512bw",
     DotInstruction::GivesTotals},
};

static llvm::StringMap<bool> getNamedFeatures(StringRef cpu) {
  llvm::StringMap<bool> present;
  SmallVector<StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  // Every processor of 64 bits has it, but LLVM does not list it for all.
  names.push_back("sse2");
  for (StringRef name : names) {
    present[name] = true;
    llvm::X86::updateImpliedFeatures(name, /*Enabled=*/true, present);
  }
  return present;
}

/// A program is refused where a feature is missing, so those that no kernel is written for are left out. A
/// virtual machine may hide features that its processor's name implies, so the absent ones are listed too.
static llvm::StringMap<bool> getUsefulHostFeatures() {
  llvm::StringMap<bool> useful = getNamedFeatures("x86-64-v4");
  useful["64bit"] = useful["cmov"] = true;
  for (const DotInstruction &instruction : kInstructions)
    useful[instruction.feature.drop_front()] = true;
  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
  // The older of the two does all that the other does.
  if (present.lookup(kCodesFeature.drop_front()))
    useful.erase("avxvnni");
  for (auto &feature : present)
    feature.getValue() &= useful.contains(feature.getKey());
  return present;
}

static std::string spell(const llvm::StringMap<bool> &present) {
  std::vector<std::string> features;
  for (const auto &feature : present)
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  llvm::sort(features);
  return llvm::join(features, ",");
}

namespace {
struct X86 : InstructionSet {
  StringRef getPortableName() const override { return "portable"; }
  StringRef getBaseline() const override { return "x86-64-v2"; }
  ArrayRef<DotInstruction> getDotInstructions() const override { return kInstructions; }

  std::optional<std::string> findFeatures(StringRef cpu) const override {
    if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
      return std::nullopt;
    return spell(getNamedFeatures(cpu));
  }

  std::pair<std::string, std::string> findNative() const override {
    return {llvm::sys::getHostCPUName().str(), spell(getUsefulHostFeatures())};
  }

  Target describe(StringRef name, StringRef features, StringRef tuned) const override {
    auto isTunedFor = [&](StringRef feature) { return llvm::is_contained(llvm::split(tuned, ','), feature); };
    Target target{.name = name.str(),
                  .baseProcessor = name.str(),
                  .features = features.str(),
                  .wantsPairs = isTunedFor(kPairsFeature)};
    target.label = name.substr(name.rfind('-') + 1).str() + (target.has(kPairsFeature) ? "bf16" : "");
    target.widensHalves = target.has("+f16c");
    if (isTunedFor("+avx512vl")) {
      target.vectorBytes = 64;
      target.vectorRegisters = 32;
      target.secondLevelCacheBytes = 1 << 20;
    } else if (isTunedFor("+avx")) {
      target.vectorBytes = 32;
      target.secondLevelCacheBytes = 512 << 10;
    }
    return target;
  }

  std::vector<std::pair<std::string, std::string>> listVersions(bool withDots) const override {
    std::vector<std::pair<std::string, std::string>> versions;
    for (StringRef level : {"x86-64-v2", "x86-64-v3", "x86-64-v4"})
      versions.emplace_back(level, spell(getNamedFeatures(level)));
    if (withDots)
      versions.emplace_back("x86-64-v4",
                            (versions.back().second + "," + kPairsFeature + "," + kCodesFeature).str());
    return versions;
  }
};
} // namespace

const InstructionSet &getX86() {
  static const X86 kSet;
  return kSet;
}

} // namespace sluice
