#include "compiler/backend/Target.h"

#include "compiler/backend/InstructionSet.h"
#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace sluice {

static const InstructionSet &getInstructionSet(Architecture architecture) {
  return architecture == Architecture::X86 ? getX86() : getAarch64();
}

Architecture getOwnArchitecture() {
  return llvm::Triple(llvm::sys::getProcessTriple()).isAArch64() ? Architecture::Aarch64 : Architecture::X86;
}

namespace {
struct Processor {
  const InstructionSet *set;
  std::string name;
  std::string features;
};
} // namespace

static llvm::Expected<Processor> findProcessor(StringRef cpu) {
  if (cpu == "native") {
    const InstructionSet &own = getInstructionSet(getOwnArchitecture());
    auto [name, features] = own.findNative();
    return Processor{&own, name, features};
  }
  for (const InstructionSet *set : {&getX86(), &getAarch64()}) {
    StringRef name = cpu == set->getPortableName() ? set->getBaseline() : cpu;
    if (std::optional<std::string> features = set->findFeatures(name))
      return Processor{set, name.str(), *features};
  }
  return makeError(
      "there is no processor '{0}'; use native, portable, x86-64, x86-64-v2, x86-64-v3, x86-64-v4, "
      "portable-arm, armv8-a, or one of LLVM's names such as znver3, icelake-server or cortex-a76",
      cpu);
}

static llvm::Expected<Target> describe(const Processor &processor, StringRef tune) {
  llvm::Expected<Processor> tuned = tune.empty() ? processor : findProcessor(tune);
  if (!tuned)
    return tuned.takeError();
  if (tuned->set != processor.set)
    return makeError("{0} and {1} are of different architectures", processor.name, tune);
  return processor.set->describe(processor.name, processor.features, tuned->features);
}

bool Target::isPortable(StringRef cpu) {
  return cpu == getX86().getPortableName() || cpu == getAarch64().getPortableName();
}

StringRef Target::getBaseline(Architecture architecture) {
  return getInstructionSet(architecture).getBaseline();
}

llvm::Expected<Target> Target::get(StringRef cpu, StringRef tune) {
  llvm::Expected<Processor> processor = findProcessor(cpu);
  if (!processor)
    return processor.takeError();
  llvm::Expected<Target> target = describe(*processor, tune);
  if (target && isPortable(cpu))
    target->wantsPairs = true;
  return target;
}

llvm::Expected<Target> Target::get(TargetAttr attribute) {
  if (isPortable(attribute.getCpu()) || attribute.getFeatures().empty())
    return get(attribute.getCpu(), attribute.getTune());
  // The name of a native processor may be one that `--cpu` does not take.
  const InstructionSet &set = getAarch64().findFeatures(attribute.getCpu()) ? getAarch64() : getX86();
  return describe({&set, attribute.getCpu().str(), attribute.getFeatures().str()}, attribute.getTune());
}

std::vector<Target> Target::getVersions(StringRef tune, bool withDots) const {
  const InstructionSet &set = getInstructionSet(architecture);
  std::vector<Target> versions;
  for (const auto &[level, own] : set.listVersions(withDots))
    versions.push_back(cantFail(describe({&set, level, own}, tune)));
  return versions;
}

bool Target::has(StringRef feature) const { return llvm::is_contained(llvm::split(features, ','), feature); }

const DotInstruction *Target::findInstruction(sluice_dtype left, sluice_dtype right, int64_t bits) const {
  for (const DotInstruction &instruction : getInstructionSet(architecture).getDotInstructions())
    if (instruction.left == left && instruction.right == right && instruction.bits == bits &&
        has(instruction.feature))
      return &instruction;
  return nullptr;
}

void Target::dropInstructions(sluice_dtype left) {
  for (const DotInstruction &instruction : getInstructionSet(architecture).getDotInstructions())
    if (size_t place = (features + ",").find(instruction.feature.str() + ",");
        instruction.left == left && place != std::string::npos)
      features[place] = '-';
}

TargetAttr Target::update(TargetAttr attribute) const {
  StringRef cpu = isPortable(attribute.getCpu()) ? attribute.getCpu() : StringRef(name);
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
