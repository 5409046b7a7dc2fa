#include "runtime/formats/SortedTable.h"
#include "runtime/formats/Crc32c.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;
using namespace std::string_literals;

/// Appends a block, and returns its handle. Tables here are so small that each varint is one byte.
static std::string appendBlock(std::string &table, const std::string &records, bool compresses) {
  std::string block = records + "\0\0\0\0\1\0\0\0"s;
  // In Snappy: the length, a literal up to the first zero, a copy that overlaps itself, and a literal.
  std::string head = {static_cast<char>(block.size()), static_cast<char>(records.size() << 2)};
  std::string stored = compresses ? head + records + "\0\x0a\1\0\x0c\1\0\0\0"s : block;
  std::string handle = {static_cast<char>(table.size()), static_cast<char>(stored.size())};
  stored += compresses ? '\1' : '\0';
  uint32_t crc = computeMaskedCrc32c(stored);
  table += stored + std::string(reinterpret_cast<const char *>(&crc), sizeof crc);
  return handle;
}

static std::string makeTable(bool compresses) {
  std::string table;
  std::string data = appendBlock(table, "\0\4\1bias1\2\1\2t22"s, compresses);
  std::string footer = "\0\0"s + appendBlock(table, "\0\1\2z"s + data, compresses);
  footer.resize(40);
  return table + footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
}

static std::string read(const std::string &table) {
  Allocator allocator;
  Arena memory(allocator);
  Vector<Record> records(allocator);
  if (readSortedTable(table, "table", allocator, memory, records) != SLUICE_OK)
    return "error";
  std::string text;
  for (const Record &record : records)
    text.append(record.key).append("=").append(record.value).append(";");
  return text;
}

TEST(Crc32c, MatchesTheStandardCheckValue) {
  EXPECT_EQ(computeMaskedCrc32c("123456789"), std::rotr(0xe3069283U, 15) + 0xa282ead8U);
}

TEST(SortedTable, ReadsPlainAndCompressedBlocks) {
  EXPECT_EQ(read(makeTable(false)), "bias=1;bit=22;");
  EXPECT_EQ(read(makeTable(true)), "bias=1;bit=22;");
}

TEST(SortedTable, NeverGivesWrongRecordsFromADamagedFile) {
  const std::string table = makeTable(true);
  for (size_t position = 0; position < table.size(); ++position) {
    std::string damaged = table;
    damaged[position] ^= 0x10;
    // The footer's padding means nothing.
    std::string records = read(damaged);
    EXPECT_TRUE(records == "error" || records == read(table)) << position;
    EXPECT_EQ(read(table.substr(0, position)), "error");
  }
}

TEST(SortedTable, ReadsWhatItHasWritten) {
  std::vector<std::string> keys;
  for (int number = 10'000; number < 50'000; ++number)
    keys.push_back("layer" + std::to_string(number));
  std::vector<Record> records;
  std::string expected;
  for (const std::string &key : keys) {
    records.push_back({key, key});
    expected.append(key).append("=").append(key).append(";");
  }
  Allocator allocator;
  WireWriter table(allocator);
  writeSortedTable(records, allocator, table);
  EXPECT_TRUE(read(std::string(table.view())) == expected);
}
