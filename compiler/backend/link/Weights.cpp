#include "compiler/backend/link/Weights.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Weights.h"

#include "mlir/IR/Threading.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace sluice {

/// lld would merge a section of the second name with the user's large constants. The user's own linker needs
/// that name to place more than 2 GB.
static constexpr StringLiteral kLoadedSection = ".sluice_weights";
static constexpr StringLiteral kRelocatableSection = ".lrodata.sluice_weights";
/// Of lazy weights, so many are in memory at once, unless one alone is larger.
static constexpr uint64_t kBatchBytes = 128 << 20;

static uint64_t getPaddedBytes(mlir::ElementsAttr value) {
  return alignTo(countBytes(value.getShapedType()), kWeightsAlignment);
}

std::string reserveWeights(ArrayRef<mlir::ElementsAttr> weights, bool isLoadable, Architecture architecture) {
  return formatv(R"(
.section {0},"{4}",%nobits
.balign {1}
.globl {2}
.hidden {2}
.type {2},%object
.size {2},{3}
{2}: .zero {3}
)",
                 isLoadable ? kLoadedSection : kRelocatableSection, kWeightsAlignment, kWeightsSymbol,
                 sum_of(map_range(weights, getPaddedBytes), uint64_t{0}),
                 architecture == Architecture::X86 ? "al" : "a");
}

std::string getWeightsScript() {
  return formatv("SECTIONS {{ {0} : {{ *({0}) } } INSERT AFTER .bss", kLoadedSection);
}

using ElfFile = object::ELF64LEFile;

/// Returns what has to come between the end of the file and the weights.
static std::string moveSegment(ElfFile::Elf_Phdr &segment, uint64_t address, StringRef elf) {
  // A segment is mapped, so its offset has to agree with its address within a page.
  std::string bytes(alignTo(elf.size(), uint64_t{segment.p_align}, uint64_t{segment.p_vaddr}) - elf.size(),
                    0);
  uint64_t offset = elf.size() + bytes.size();
  // The user's own large constants share the segment.
  bytes += elf.substr(segment.p_offset, segment.p_filesz);
  bytes.resize(offset - elf.size() + address - segment.p_vaddr);
  segment.p_offset = offset;
  segment.p_filesz = segment.p_memsz;
  return bytes;
}

Expected<uint64_t> expectWeights(std::string &elf) {
  Expected<ElfFile> file = ElfFile::create(elf);
  if (!file)
    return file.takeError();
  // LLVM reads the headers where they lie in the string, so that is where they change. lld has just written
  // them.
  for (const ElfFile::Elf_Shdr &found : cantFail(file->sections())) {
    if (!is_contained({kLoadedSection, kRelocatableSection}, cantFail(file->getSectionName(found))))
      continue;
    std::string gap(offsetToAlignment(elf.size(), Align(kWeightsAlignment)), 0);
    for (const ElfFile::Elf_Phdr &segment : cantFail(file->program_headers()))
      if (segment.p_type == ELF::PT_LOAD && found.sh_size > 0 &&
          found.sh_addr + found.sh_size == segment.p_vaddr + segment.p_memsz)
        gap = moveSegment(const_cast<ElfFile::Elf_Phdr &>(segment), found.sh_addr, elf);
    auto &section = const_cast<ElfFile::Elf_Shdr &>(found);
    section.sh_type = ELF::SHT_PROGBITS;
    section.sh_offset = elf.size() + gap.size();
    uint64_t bytes = section.sh_size;
    elf += gap;
    return bytes;
  }
  return 0;
}

void writeWeights(raw_ostream &stream, ArrayRef<mlir::ElementsAttr> weights) {
  while (!weights.empty()) {
    size_t count = 1;
    for (uint64_t bytes = getPaddedBytes(weights.front()); count < weights.size(); ++count) {
      bytes += getPaddedBytes(weights[count]);
      if (bytes > kBatchBytes)
        break;
    }
    std::vector<ConstantBytes> batch(count);
    mlir::parallelFor(weights.front().getContext(), 0, count,
                      [&](size_t index) { batch[index] = getBytes(weights[index]); });
    for (const auto &[value, content] : zip(weights, batch)) {
      int64_t copies = content.splat ? value.getNumElements() : 1;
      for (int64_t copy = 0; copy < copies; ++copy)
        stream.write(content.bytes.data(), content.bytes.size());
      stream.write_zeros(getPaddedBytes(value) - copies * content.bytes.size());
    }
    weights = weights.drop_front(count);
  }
}

} // namespace sluice
