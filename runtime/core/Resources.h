// The queues and readers of an instance. The first initializer adds them all, so calls look them up without a
// lock.
#pragma once

#include "runtime/core/Queue.h"
#include "runtime/core/Strings.h"
#include "runtime/formats/Bundle.h"

namespace sluice::runtime {

/// The keys of all that says where in its data a program is start with this.
inline constexpr std::string_view kDataPrefix = "_sluice/data/";

/// A reader, as the parts that every program links see it.
class Cursor {
public:
  virtual void restart() = 0;
  virtual void save(WireWriter &writer) = 0;
  /// Without `commits`, it only checks the bytes.
  virtual sluice_status restore(std::string_view bytes, bool commits) = 0;
  virtual void destroy() = 0;

protected:
  ~Cursor() = default;
};

class Resources {
public:
  struct Entry {
    /// A constant of the model.
    StringHandle name;
    const char *key;
    /// One of these is null.
    Queue *queue;
    Cursor *reader;
    bool isShared;
  };

  explicit Resources(sluice_instance &instance);
  ~Resources();

  std::span<const Entry> getEntries() const { return entries; }
  const Entry *find(StringHandle name) const;
  Queue *findQueue(std::string_view name) const;

  /// Without `hasOwnSeeds`, a queue of the container keeps the seed of the instance that has made it.
  sluice_status addQueue(StringHandle name, std::string_view key, Queue::Settings settings, bool hasOwnSeeds,
                         std::span<const int64_t> layout);
  /// It takes over the reader, also if it fails.
  sluice_status addReader(StringHandle name, std::string_view key, Cursor *reader);

  void restart(bool includesShared) const;
  void wakeAll() const;

  /// False if memory ran out.
  [[nodiscard]] bool save(Bundle &bundle) const;
  /// One that the checkpoint lacks stays as it is.
  sluice_status restore(const Bundle &bundle) const;

private:
  sluice_status add(Entry entry, std::string_view key);
  void destroy(const Entry &entry) const;

  sluice_instance &instance;
  Arena keys;
  Vector<Entry> entries;
};

} // namespace sluice::runtime
