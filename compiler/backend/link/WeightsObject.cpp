#include "compiler/backend/link/WeightsObject.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Weights.h"

#include "llvm/BinaryFormat/ELF.h"

using namespace llvm;
using namespace llvm::ELF;

namespace sluice {

static uint64_t getPaddedBytes(mlir::ElementsAttr value) {
  return alignTo(value.getNumElements() * getElementBytes(value.getElementType()), kWeightsAlignment);
}

void writeWeights(raw_ostream &stream, ArrayRef<mlir::ElementsAttr> weights) {
  for (mlir::ElementsAttr value : weights) {
    ConstantBytes content = getBytes(value);
    int64_t copies = content.splat ? value.getNumElements() : 1;
    for (int64_t copy = 0; copy < copies; ++copy)
      stream.write(content.bytes.data(), content.bytes.size());
    stream.write_zeros(getPaddedBytes(value) - copies * content.bytes.size());
  }
}

template <typename T>
static void writeRaw(raw_ostream &stream, const T &value) {
  stream.write(reinterpret_cast<const char *>(&value), sizeof value);
}

/// The file is the ELF header, the weights, the symbols, the section headers and the names.
void writeWeightsObject(raw_ostream &stream, ArrayRef<mlir::ElementsAttr> weights) {
  enum Section : uint8_t { None, Weights, Symbols, Names, Stack, SectionCount };
  std::string names(1, '\0');
  auto addName = [&](StringRef name) {
    auto offset = static_cast<Elf64_Word>(names.size());
    names += name.str() + '\0';
    return offset;
  };
  uint64_t bytes = sum_of(map_range(weights, getPaddedBytes), uint64_t{0});

  Elf64_Sym symbols[2] = {
      {},
      {.st_name = addName(kWeightsSymbol), .st_other = STV_HIDDEN, .st_shndx = Weights, .st_size = bytes}};
  symbols[1].setBindingAndType(STB_GLOBAL, STT_OBJECT);
  static_assert(sizeof(Elf64_Ehdr) % kWeightsAlignment == 0);
  uint64_t symbolsOffset = sizeof(Elf64_Ehdr) + bytes;
  Elf64_Shdr sections[SectionCount] = {};
  sections[Weights] = {.sh_name = addName(".lrodata"),
                       .sh_type = SHT_PROGBITS,
                       .sh_flags = SHF_ALLOC | SHF_X86_64_LARGE,
                       .sh_offset = sizeof(Elf64_Ehdr),
                       .sh_size = bytes,
                       .sh_addralign = kWeightsAlignment};
  sections[Symbols] = {.sh_name = addName(".symtab"),
                       .sh_type = SHT_SYMTAB,
                       .sh_offset = symbolsOffset,
                       .sh_size = sizeof symbols,
                       .sh_link = Names,
                       .sh_info = 1,
                       .sh_addralign = 8,
                       .sh_entsize = sizeof(Elf64_Sym)};
  // Without this empty section, GNU ld would make the stack executable.
  sections[Stack] = {.sh_name = addName(".note.GNU-stack"), .sh_type = SHT_PROGBITS, .sh_addralign = 1};
  sections[Names] = {.sh_name = addName(".strtab"),
                     .sh_type = SHT_STRTAB,
                     .sh_offset = symbolsOffset + sizeof symbols + sizeof sections,
                     .sh_size = names.size(),
                     .sh_addralign = 1};
  Elf64_Ehdr header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                       .e_type = ET_REL,
                       .e_machine = EM_X86_64,
                       .e_version = EV_CURRENT,
                       .e_shoff = symbolsOffset + sizeof symbols,
                       .e_ehsize = sizeof(Elf64_Ehdr),
                       .e_shentsize = sizeof(Elf64_Shdr),
                       .e_shnum = SectionCount,
                       .e_shstrndx = Names};

  writeRaw(stream, header);
  writeWeights(stream, weights);
  writeRaw(stream, symbols);
  writeRaw(stream, sections);
  stream << names;
}

} // namespace sluice
