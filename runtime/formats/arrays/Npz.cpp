#include "runtime/formats/arrays/Npz.h"

#include "runtime/base/Error.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/Names.h"
#include "runtime/formats/Wire.h"
#include "runtime/formats/arrays/Npy.h"
#include "runtime/formats/arrays/ZlibLibrary.h"

#include <algorithm>

namespace sluice::runtime {

/// A field of 32 bits with this value has its true value elsewhere.
static constexpr uint64_t kWide = UINT32_MAX;
static constexpr uint64_t kStored = 0;
/// What `numpy.savez` calls the first array that is given without a name.
static constexpr std::string_view kUnnamed = "arr_0";

namespace {
struct Member {
  std::string_view name;
  uint64_t method = 0;
  uint64_t crc = 0;
  uint64_t packedBytes = 0;
  uint64_t bytes = 0;
  uint64_t offset = 0;
};
} // namespace

static Problem describeDamage() { return {"it is damaged, or is not an .npz archive"}; }

static WireReader readFrom(std::string_view content, uint64_t offset) {
  WireReader reader(content);
  reader.readBytes(offset);
  return reader;
}

static void readWideFields(std::string_view extras, Member &member) {
  for (WireReader reader(extras); !reader.isAtEnd() && !reader.hasFailed();) {
    uint64_t tag = reader.readFixed(2);
    WireReader fields(reader.readBytes(reader.readFixed(2)));
    for (uint64_t *field : {&member.bytes, &member.packedBytes, &member.offset})
      if (tag == 1 && *field == kWide)
        *field = fields.readFixed(8);
  }
}

static Result<std::vector<Member>> listMembers(std::string_view content) {
  size_t end = content.rfind("PK\5\6");
  if (end == std::string_view::npos)
    return describeDamage();
  uint64_t start = readFrom(content, end + 16).readFixed(4);
  if (size_t wideEnd = start == kWide ? content.rfind("PK\6\6") : std::string_view::npos;
      wideEnd != std::string_view::npos)
    start = readFrom(content, wideEnd + 48).readFixed(8);
  std::vector<Member> members;
  for (WireReader reader = readFrom(content, start); reader.readBytes(4) == "PK\1\2";) {
    Member &member = members.emplace_back();
    reader.readBytes(6);
    member.method = reader.readFixed(2);
    reader.readBytes(4);
    for (uint64_t *field : {&member.crc, &member.packedBytes, &member.bytes})
      *field = reader.readFixed(4);
    uint64_t nameBytes = reader.readFixed(2);
    uint64_t extraBytes = reader.readFixed(2);
    uint64_t commentBytes = reader.readFixed(2);
    reader.readBytes(8);
    member.offset = reader.readFixed(4);
    member.name = reader.readBytes(nameBytes);
    member.name.remove_suffix(member.name.ends_with(".npy") ? 4 : 0);
    readWideFields(reader.readBytes(extraBytes), member);
    reader.readBytes(commentBytes);
    if (reader.hasFailed())
      return describeDamage();
  }
  return members;
}

static Result<Array> parseChecked(std::string_view content, const Member &member) {
  if (computeZipCrc(content) != member.crc)
    return Problem{"it is damaged: the array '" + std::string(member.name) + "' does not match its CRC"};
  return parseNpy(content);
}

/// Memory grows with what the data really gives, whatever size it claims.
static Result<Array> parseCompressed(std::string_view packed, const Member &member) {
  static constinit Library library;
  static constinit ZlibLibrary table = {};
  const Library::Symbol symbols[] = {FOR_EACH_ZLIB_FUNCTION(SLUICE_LIST_FUNCTION)};
  sluice_status status =
      &sluice_linked_zlib
          ? library.adopt(table, sluice_linked_zlib)
          : library.open("libz.so.1", "install zlib, or save the arrays with numpy.savez", symbols);
  if (status != SLUICE_OK)
    return Problem{getLastReason()};
  z_stream state = {};
  int outcome = table.inflateInit2_(&state, -MAX_WBITS, ZLIB_VERSION, sizeof state);
  std::string content;
  while (outcome == Z_OK && content.size() <= member.bytes) {
    char block[1 << 16];
    state.next_in = reinterpret_cast<Bytef *>(const_cast<char *>(packed.data())) + state.total_in;
    state.avail_in = static_cast<uInt>(std::min<uint64_t>(packed.size() - state.total_in, UINT32_MAX));
    state.next_out = reinterpret_cast<Bytef *>(block);
    state.avail_out = sizeof block;
    outcome = table.inflate(&state, Z_NO_FLUSH);
    content.append(block, sizeof block - state.avail_out);
  }
  table.inflateEnd(&state);
  if (outcome != Z_STREAM_END)
    return describeDamage();
  return parseChecked(content, member);
}

static Result<Array> parseMember(std::string_view content, const Member &member) {
  WireReader reader = readFrom(content, member.offset);
  bool isHeader = reader.readBytes(26).starts_with("PK\3\4");
  uint64_t nameBytes = reader.readFixed(2);
  reader.readBytes(nameBytes + reader.readFixed(2));
  std::string_view packed = reader.readBytes(member.packedBytes);
  if (!isHeader || reader.hasFailed() || (member.method != kStored && member.method != Z_DEFLATED))
    return describeDamage();
  return member.method == kStored ? parseChecked(packed, member) : parseCompressed(packed, member);
}

Result<Array> parseNpz(std::string_view content, std::string_view key, OnlyArray only) {
  Result<std::vector<Member>> members = listMembers(content);
  if (!members)
    return members.getProblem();
  std::string names;
  for (const Member &member : *members) {
    bool standsIn = only == OnlyArray::Always || (only == OnlyArray::IfUnnamed && member.name == kUnnamed);
    if (isSameTensor(key, member.name) || (standsIn && members->size() == 1))
      return parseMember(content, member);
    names.append(names.empty() ? "" : ", ").append(member.name);
  }
  return Problem{"it has no array '" + std::string(key) +
                 "'; name one as FILE.npz:KEY. It has: " + (names.empty() ? "none" : names)};
}

} // namespace sluice::runtime
