// Cuts the files that a queue names into records.
#pragma once

#include "runtime/ops/data/FileStream.h"
#include "runtime/ops/data/Waiting.h"

namespace sluice::runtime {

/// The sizes are in bytes, but the header of text is in lines.
struct RecordLayout {
  RecordFormat format = RecordFormat::Names;
  int64_t header = 0;
  int64_t length = 0;
  int64_t footer = 0;
  /// From one record's start to the next one's, or 0 for its length.
  int64_t hop = 0;
  /// A last record that is cut short is an error.
  bool isStrict = false;
  DecoderFactory *makeDecoder = nullptr;
};

class Reader final : public Cursor {
public:
  explicit Reader(const Allocator &source) : allocator(source), name(allocator), stream(allocator) {}

  void restart() override;
  void save(WireWriter &writer) override;
  sluice_status restore(std::string_view bytes, bool commits) override;
  void destroy() override { allocator.destroy(this); }

  /// Adds a key and a value for each of at most `count` records, all of one file. `flags` are QueueFlags.
  bool read(Call &call, Queue &files, const RecordLayout &layout, int64_t count, int64_t flags,
            Vector<StringHandle> &strings);
  /// The records that it has given, and the files that it has finished.
  std::pair<int64_t, int64_t> getCounts();

private:
  struct Place {
    int64_t hasFile = 0;
    int64_t offset = 0;
    /// Of the records in the present file, lines of its header included.
    int64_t number = 0;
    int64_t records = 0;
    int64_t files = 0;
  };

  /// `value` lasts until the stream moves on by `size`. A size of -1 is the end of the file.
  struct Record {
    std::string_view value;
    int64_t size = -1;
  };

  bool readInTurn(Call &call, Waiter &waiter, Queue &files, const RecordLayout &layout, int64_t count,
                  int64_t flags, Vector<StringHandle> &strings);
  bool startFile(Call &call, std::string_view item);
  bool readFile(Call &call, const RecordLayout &layout, int64_t count, Vector<StringHandle> &strings);
  sluice_status findRecord(const RecordLayout &layout, Record &record);
  sluice_status findLine(Record &record);
  sluice_status findTfRecord(Record &record);
  bool addStrings(Call &call, RecordFormat format, std::string_view value,
                  Vector<StringHandle> &strings) const;
  void endFile();

  /// A copy, since a container may keep the reader after its instance has ended.
  const Allocator allocator;
  /// One call reads at a time, and may wait for a file's name meanwhile. A save must not, so the rest has a
  /// mutex of its own.
  pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Place place;
  WireWriter name;
  FileStream stream;
};

/// The body of the ops that read. `makeDecoder` is for compressed files.
bool readRecords(Call &call, DecoderFactory *makeDecoder);

} // namespace sluice::runtime
