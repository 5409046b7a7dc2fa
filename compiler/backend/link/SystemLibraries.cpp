#include "compiler/backend/link/SystemLibraries.h"

#include "compiler/support/Errors.h"

#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/VersionTuple.h"

#include <dlfcn.h>
#include <map>

// It defines macros with the names of LLVM's constants for ELF.
#include <link.h>

using namespace llvm;

namespace sluice {

static constexpr VersionTuple kOldestGlibc(2, 28);
/// The first release that has moved functions from other libraries into libc.
static constexpr VersionTuple kFirstMerged(2, 32);

namespace {
struct Symbol {
  Elf64_Sym entry = {};
  VersionTuple version;
  /// That of its default definition.
  VersionTuple newest;
};

using Symbols = std::map<std::string, Symbol>;

class StubWriter {
public:
  std::string write(StringRef name, const Symbols &symbols);

private:
  enum SectionNumber : uint8_t { Names = 1, Table };

  Elf64_Word addName(StringRef name) {
    auto offset = static_cast<Elf64_Word>(names.size());
    names.append(name).push_back(0);
    return offset;
  }

  static void append(std::string &bytes, const auto &item) {
    bytes.append(reinterpret_cast<const char *>(&item), sizeof item);
  }

  void addSection(Elf64_Shdr header, StringRef content) {
    header.sh_offset = file.size();
    header.sh_size = content.size();
    header.sh_addralign = 16;
    append(headers, header);
    file.append(content).resize(alignTo(file.size(), 16));
  }

  std::string names = std::string(1, 0);
  std::string file = std::string(sizeof(Elf64_Ehdr), 0);
  std::string headers = std::string(sizeof(Elf64_Shdr), 0);
};
} // namespace

std::string StubWriter::write(StringRef name, const Symbols &symbols) {
  constexpr Elf64_Half kFirstVersion = 2;
  std::map<VersionTuple, Elf64_Half> versions;
  std::string table(sizeof(Elf64_Sym), 0);
  std::string versionOfEach(sizeof(Elf64_Half), 0);
  std::string definitions;
  for (const auto &[symbolName, symbol] : symbols) {
    auto [version, isNew] = versions.try_emplace(symbol.version, kFirstVersion + versions.size());
    if (isNew) {
      std::string versionName = "GLIBC_" + symbol.version.getAsString();
      append(definitions, Elf64_Verdef{.vd_version = VER_DEF_CURRENT,
                                       .vd_ndx = version->second,
                                       .vd_cnt = 1,
                                       .vd_hash = object::hashSysV(versionName),
                                       .vd_aux = sizeof(Elf64_Verdef),
                                       .vd_next = sizeof(Elf64_Verdef) + sizeof(Elf64_Verdaux)});
      append(definitions, Elf64_Verdaux{.vda_name = addName(versionName)});
    }
    Elf64_Sym entry = symbol.entry;
    entry.st_name = addName(symbolName);
    entry.st_shndx = Table;
    append(table, entry);
    append(versionOfEach, version->second);
  }
  std::string dynamic;
  append(dynamic, Elf64_Dyn{DT_SONAME, {addName(name)}});

  addSection({.sh_type = SHT_STRTAB}, names);
  addSection({.sh_type = SHT_DYNSYM, .sh_link = Names, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)}, table);
  addSection({.sh_type = SHT_GNU_versym, .sh_link = Table, .sh_entsize = sizeof(Elf64_Half)}, versionOfEach);
  addSection(
      {.sh_type = SHT_GNU_verdef, .sh_link = Names, .sh_info = static_cast<Elf64_Word>(versions.size())},
      definitions);
  addSection({.sh_type = SHT_DYNAMIC, .sh_link = Names, .sh_entsize = sizeof(Elf64_Dyn)}, dynamic);
  Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                       .e_type = ET_DYN,
                       .e_machine = EM_X86_64,
                       .e_version = EV_CURRENT,
                       .e_shoff = file.size(),
                       .e_ehsize = sizeof(Elf64_Ehdr),
                       .e_shentsize = sizeof(Elf64_Shdr),
                       .e_shnum = static_cast<Elf64_Half>(headers.size() / sizeof(Elf64_Shdr))};
  std::memcpy(file.data(), &header, sizeof header);
  return file + headers;
}

/// The newest version that is old enough is the best, and after those the newest of all.
static bool isBetter(VersionTuple version, VersionTuple other) {
  return std::pair(version <= kOldestGlibc, version) > std::pair(other <= kOldestGlibc, other);
}

/// The compiler itself runs on the library, so it is there even without its development package.
static Expected<Symbols> readSymbols(const char *name) {
  void *library = dlopen(name, RTLD_LAZY);
  link_map *loaded = nullptr;
  if (!library || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void *>(&loaded)) != 0)
    return makeError("cannot find {0} to link with", name);
  Expected<object::OwningBinary<object::ObjectFile>> opened =
      object::ObjectFile::createObjectFile(loaded->l_name);
  if (!opened)
    return opened.takeError();
  auto &file = cast<object::ELF64LEObjectFile>(*opened->getBinary());
  Expected<std::vector<object::VersionEntry>> versions = file.readDynsymVersions();
  if (!versions)
    return versions.takeError();
  Symbols symbols;
  for (auto [reference, versionEntry] : zip(file.getDynamicSymbolIterators(), *versions)) {
    const auto &found = *cantFail(file.getSymbol(reference.getRawDataRefImpl()));
    StringRef text = versionEntry.Name;
    VersionTuple version;
    if (found.isUndefined() || found.isAbsolute() || !text.consume_front("GLIBC_") || version.tryParse(text))
      continue;
    auto [position, isNew] = symbols.try_emplace(cantFail(reference.getName()).str());
    Symbol &symbol = position->second;
    symbol.newest = std::max(symbol.newest, version);
    if (!isNew && !isBetter(version, symbol.version))
      continue;
    int type = found.getType() == STT_GNU_IFUNC ? STT_FUNC : found.getType();
    symbol.version = version;
    symbol.entry = {.st_info = static_cast<unsigned char>(ELF64_ST_INFO(found.getBinding(), type)),
                    .st_value = found.st_value,
                    .st_size = found.st_size};
  }
  return symbols;
}

static Symbols takeMoved(Symbols &libc, ArrayRef<StringRef> prefixes) {
  Symbols moved;
  for (const auto &[name, symbol] : libc)
    if (symbol.newest >= kFirstMerged && symbol.version <= kOldestGlibc &&
        any_of(prefixes, [&](StringRef prefix) { return StringRef(name).ltrim('_').starts_with(prefix); }))
      moved.emplace(name, symbol);
  std::erase_if(libc, [&](const auto &item) { return moved.contains(item.first); });
  return moved;
}

Expected<std::vector<LibraryStub>> makeSystemStubs() {
  std::vector<LibraryStub> stubs;
  auto add = [&](StringRef name, const Symbols &symbols) {
    stubs.push_back({name.str(), StubWriter().write(name, symbols)});
  };
  // The last one finds a library's thread-local data.
  for (const char *name : {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}) {
    Expected<Symbols> symbols = readSymbols(name);
    if (!symbols)
      return symbols.takeError();
    if (stubs.empty()) {
      add("libpthread.so.0", takeMoved(*symbols, {"pthread_", "sem_"}));
      add("libdl.so.2", takeMoved(*symbols, {"dl"}));
    }
    add(name, *symbols);
  }
  return stubs;
}

} // namespace sluice
