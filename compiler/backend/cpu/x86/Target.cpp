#include "compiler/backend/Target.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;

namespace sluice {

static constexpr StringLiteral kOldestPortable = "x86-64-v2";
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
    {SLUICE_INT16, SLUICE_INT16, 128, "llvm.x86.sse2.pmadd.wd", "+sse2", /*accumulates=*/false},
    {SLUICE_INT16, SLUICE_INT16, 256, "llvm.x86.avx2.pmadd.wd", "+avx2", /*accumulates=*/false},
    {SLUICE_INT16, SLUICE_INT16, 512, "llvm.x86.avx512.pmaddw.d.512", "+avx512bw", /*accumulates=*/false},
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

static llvm::Expected<std::vector<std::string>> getFeatures(StringRef cpu) {
  llvm::StringMap<bool> present;
  if (cpu == "native") {
    present = getUsefulHostFeatures();
  } else if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None) {
    return makeError("there is no processor '{0}'; use native, portable, x86-64, x86-64-v2, x86-64-v3, "
                     "x86-64-v4, or one of "
                     "LLVM's names such as znver3 or icelake-server",
                     cpu);
  } else {
    present = getNamedFeatures(cpu);
  }
  std::vector<std::string> features;
  for (const auto &feature : present)
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  llvm::sort(features);
  return features;
}

static llvm::Expected<Target> describe(StringRef name, StringRef features, StringRef tune) {
  using Features = std::vector<std::string>;
  auto own = llvm::split(features, ',');
  llvm::Expected<Features> tuned = tune.empty() ? Features(own.begin(), own.end()) : getFeatures(tune);
  if (!tuned)
    return tuned.takeError();
  Target target{.name = name.str(),
                .features = features.str(),
                .wantsPairs = llvm::is_contained(*tuned, kPairsFeature)};
  if (llvm::is_contained(*tuned, "+avx512vl")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.secondLevelCacheBytes = 1 << 20;
  } else if (llvm::is_contained(*tuned, "+avx")) {
    target.vectorBytes = 32;
    target.secondLevelCacheBytes = 512 << 10;
  }
  return target;
}

llvm::Expected<Target> Target::get(StringRef cpu, StringRef tune) {
  StringRef name = cpu == kPortable ? StringRef(kOldestPortable) : cpu;
  llvm::Expected<std::vector<std::string>> features = getFeatures(name);
  if (!features)
    return features.takeError();
  llvm::Expected<Target> target =
      describe(cpu == "native" ? llvm::sys::getHostCPUName() : name, llvm::join(*features, ","), tune);
  if (target && cpu == kPortable)
    target->wantsPairs = true;
  return target;
}

std::vector<Target> Target::getPortable(StringRef tune, bool withDots) {
  std::vector<Target> versions;
  for (StringRef level : {"x86-64-v2", "x86-64-v3", "x86-64-v4"})
    versions.push_back(cantFail(get(level, tune)));
  if (withDots) {
    versions.push_back(versions.back());
    versions.back().features += ("," + kPairsFeature + "," + kCodesFeature).str();
  }
  return versions;
}

bool Target::has(StringRef feature) const { return llvm::is_contained(llvm::split(features, ','), feature); }

const DotInstruction *Target::findInstruction(sluice_dtype left, sluice_dtype right, int64_t bits) const {
  for (const DotInstruction &instruction : kInstructions)
    if (instruction.left == left && instruction.right == right && instruction.bits == bits &&
        has(instruction.feature))
      return &instruction;
  return nullptr;
}

bool Target::widensHalves() const { return has("+f16c"); }

std::string Target::getLabel() const {
  return name.substr(name.rfind('-') + 1) + (has(kPairsFeature) ? "bf16" : "");
}

void Target::dropInstructions(sluice_dtype left) {
  for (const DotInstruction &instruction : kInstructions)
    if (size_t place = (features + ",").find(instruction.feature.str() + ",");
        instruction.left == left && place != std::string::npos)
      features[place] = '-';
}

llvm::Expected<Target> Target::get(TargetAttr attribute) {
  if (attribute.getCpu() != kPortable && !attribute.getFeatures().empty())
    return describe(attribute.getCpu(), attribute.getFeatures(), attribute.getTune());
  return get(attribute.getCpu(), attribute.getTune());
}

TargetAttr Target::update(TargetAttr attribute) const {
  StringRef cpu = attribute.getCpu() == kPortable ? StringRef(kPortable) : StringRef(name);
  return TargetAttr::get(attribute.getContext(), cpu, features, attribute.getTune(), attribute.getGpu(),
                         attribute.getLibraries(), attribute.getPrecision());
}

llvm::Expected<TargetAttr> TargetRequest::resolve(MLIRContext *context) const {
  llvm::Expected<Target> target = Target::get(cpu, tune);
  if (!target)
    return target.takeError();
  context->loadDialect<SluiceDialect>();
  return target->update(
      TargetAttr::get(context, cpu, "", tune, usesGpu ? gpu : "", usesLibraries, precision));
}

std::string Target::getEnabledFeatures() const {
  SmallVector<StringRef> enabled;
  for (StringRef feature : llvm::split(features, ','))
    if (feature.consume_front("+"))
      enabled.push_back(feature);
  return llvm::join(enabled, ",");
}

} // namespace sluice
