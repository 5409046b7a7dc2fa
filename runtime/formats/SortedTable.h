// LevelDB's table format, which holds a V1 checkpoint and the index of a V2 checkpoint.
#pragma once

#include "runtime/base/Arena.h"
#include "runtime/formats/Wire.h"

#include <span>

namespace sluice::runtime {

struct Record {
  std::string_view key;
  std::string_view value;
};

/// Appends the records in the order of their keys, and checks each block's CRC first. They point into
/// `content` and `memory`. Messages call the table `path`.
sluice_status readSortedTable(std::string_view content, const char *path, const Allocator &allocator,
                              Arena &memory, Vector<Record> &records);

/// `records` are sorted by key.
void writeSortedTable(std::span<const Record> records, const Allocator &allocator, WireWriter &table);

} // namespace sluice::runtime
