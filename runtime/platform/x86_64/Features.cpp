#include "runtime/platform/Architecture.h"

#include <array>
#include <cpuid.h>

namespace sluice::runtime {

namespace {
enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

/// The results of CPUID that hold feature bits.
enum Leaf : uint8_t { Basic, Structured, Structured1, Extended, LeafCount };

/// The bits of XCR0 by which the system promises to save a feature's registers.
enum SavedState : uint8_t { Plain = 0, Ymm = 0x06, Zmm = 0xe6 };

struct Feature {
  const char *name;
  Leaf leaf;
  Register word;
  uint8_t bit;
  SavedState state;
};
} // namespace

static constexpr Feature kFeatures[] = {
    {"sse3", Basic, Ecx, 0, Plain},
    {"pclmul", Basic, Ecx, 1, Plain},
    {"ssse3", Basic, Ecx, 9, Plain},
    {"fma", Basic, Ecx, 12, Ymm},
    {"sse4.1", Basic, Ecx, 19, Plain},
    {"sse4.2", Basic, Ecx, 20, Plain},
    {"movbe", Basic, Ecx, 22, Plain},
    {"popcnt", Basic, Ecx, 23, Plain},
    {"avx", Basic, Ecx, 28, Ymm},
    {"f16c", Basic, Ecx, 29, Ymm},
    {"bmi", Structured, Ebx, 3, Plain},
    {"avx2", Structured, Ebx, 5, Ymm},
    {"bmi2", Structured, Ebx, 8, Plain},
    {"avx512f", Structured, Ebx, 16, Zmm},
    {"avx512dq", Structured, Ebx, 17, Zmm},
    {"avx512ifma", Structured, Ebx, 21, Zmm},
    {"avx512cd", Structured, Ebx, 28, Zmm},
    {"avx512bw", Structured, Ebx, 30, Zmm},
    {"avx512vl", Structured, Ebx, 31, Zmm},
    {"avx512vbmi", Structured, Ecx, 1, Zmm},
    {"avx512vbmi2", Structured, Ecx, 6, Zmm},
    {"gfni", Structured, Ecx, 8, Plain},
    {"avx512vnni", Structured, Ecx, 11, Zmm},
    {"avx512bitalg", Structured, Ecx, 12, Zmm},
    {"avx512vpopcntdq", Structured, Ecx, 14, Zmm},
    {"avx512fp16", Structured, Edx, 23, Zmm},
    {"avxvnni", Structured1, Eax, 4, Ymm},
    {"avx512bf16", Structured1, Eax, 5, Zmm},
    {"avxifma", Structured1, Eax, 23, Ymm},
    {"avxvnniint8", Structured1, Edx, 4, Ymm},
    {"avxneconvert", Structured1, Edx, 5, Ymm},
    {"avx10.1", Structured1, Edx, 19, Zmm},
    {"egpr", Structured1, Edx, 21, Plain},
    {"lzcnt", Extended, Ecx, 5, Plain},
    {"sse4a", Extended, Ecx, 6, Plain},
    {"xop", Extended, Ecx, 11, Ymm},
    {"fma4", Extended, Ecx, 16, Ymm},
    {"tbm", Extended, Ecx, 21, Plain},
};

using Registers = std::array<unsigned, 4>;

/// All zeros for a leaf that the processor does not have.
static Registers readLeaf(unsigned leaf, unsigned subleaf) {
  Registers words = {};
  __get_cpuid_count(leaf, subleaf, &words[Eax], &words[Ebx], &words[Ecx], &words[Edx]);
  return words;
}

static unsigned readSavedState(const Registers &basic) {
  if ((basic[Ecx] & bit_OSXSAVE) == 0)
    return 0;
  unsigned low = 0;
  asm("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

Message findMissingFeatures(const char *features) {
  const Registers leaves[LeafCount] = {readLeaf(1, 0), readLeaf(7, 0), readLeaf(7, 1),
                                       readLeaf(0x80000001, 0)};
  unsigned savedState = readSavedState(leaves[Basic]);
  Message missing;
  for (const Feature &feature : kFeatures) {
    bool present = (leaves[feature.leaf][feature.word] >> feature.bit & 1) != 0;
    bool usable = present && (savedState & feature.state) == feature.state;
    if (!usable && isListed(features, feature.name))
      missing.append("%s%s", *missing.text() ? ", " : "", feature.name);
  }
  return missing;
}

std::span<const LevelStep> getLevelSteps() {
  static constexpr LevelStep kSteps[] = {{"x86-64-v2", "avx,avx2,bmi,bmi2,f16c,fma,lzcnt,movbe"},
                                         {"x86-64-v3", "avx512f,avx512bw,avx512cd,avx512dq,avx512vl"},
                                         {"x86-64-v4", "avx512bf16,avx512vnni"}};
  return kSteps;
}

} // namespace sluice::runtime
