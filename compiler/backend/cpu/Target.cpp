#include "compiler/backend/cpu/Target.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;

namespace sluice::cpu {

static constexpr StringLiteral kNameAttribute = "sluice.cpu";
static constexpr StringLiteral kFeaturesAttribute = "sluice.cpu_features";

static constexpr StringLiteral kPairsFeature = "+avx512bf16";

static llvm::StringMap<bool> getNamedFeatures(StringRef cpu) {
  llvm::StringMap<bool> present;
  SmallVector<StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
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
  for (StringRef name : {StringRef("64bit"), StringRef("cmov"), kPairsFeature.drop_front()})
    useful[name] = true;
  llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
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

llvm::Expected<Target> Target::get(StringRef cpu, StringRef tune) {
  if (cpu == kPortable) {
    llvm::Expected<Target> oldest = get("x86-64-v2", tune);
    if (oldest)
      oldest->wantsPairs = true;
    return oldest;
  }
  llvm::Expected<std::vector<std::string>> features = getFeatures(cpu);
  if (!features)
    return features.takeError();
  llvm::Expected<std::vector<std::string>> tuned = getFeatures(tune.empty() ? cpu : tune);
  if (!tuned)
    return tuned.takeError();

  Target target{.name = (cpu == "native" ? llvm::sys::getHostCPUName() : cpu).str(),
                .features = llvm::join(*features, ","),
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

std::vector<Target> Target::getPortable(StringRef tune, bool withPairs) {
  std::vector<Target> versions;
  for (StringRef level : {"x86-64-v2", "x86-64-v3", "x86-64-v4"})
    versions.push_back(cantFail(get(level, tune)));
  if (withPairs) {
    versions.push_back(versions.back());
    versions.back().features += "," + kPairsFeature.str();
  }
  return versions;
}

bool Target::multipliesPairs() const { return llvm::is_contained(llvm::split(features, ','), kPairsFeature); }

void Target::dropPairs() {
  if (size_t place = features.find(kPairsFeature); place != std::string::npos)
    features[place] = '-';
}

void Target::attachTo(ModuleOp module) const {
  module->setAttr(kNameAttribute, StringAttr::get(module.getContext(), name));
  module->setAttr(kFeaturesAttribute, StringAttr::get(module.getContext(), features));
}

Target Target::getAttached(ModuleOp module) {
  Target target;
  if (auto name = module->getAttrOfType<StringAttr>(kNameAttribute))
    target.name = name.str();
  if (auto features = module->getAttrOfType<StringAttr>(kFeaturesAttribute))
    target.features = features.str();
  return target;
}

std::string Target::getEnabledFeatures() const {
  SmallVector<StringRef> enabled;
  for (StringRef feature : llvm::split(features, ','))
    if (feature.consume_front("+"))
      enabled.push_back(feature);
  return llvm::join(enabled, ",");
}

} // namespace sluice::cpu
