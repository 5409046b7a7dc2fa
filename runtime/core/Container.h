// The variables and queues that instances share.
//
// Each model has its own copy of the runtime, and may be unloaded before the container ends. So a container
// holds no pointer to code, but for the readers of `shares_all`, and starts with the version of its layout,
// which covers Queue and the headers of buffers too.
#pragma once

#include "runtime/core/Resources.h"
#include "runtime/core/Variables.h"

#include <atomic>

struct sluice_container {
public:
  static sluice_status create(const sluice_allocator *functions, sluice_container **result);
  /// Whether this runtime can work on it.
  static sluice_status check(const sluice_container *container);

  /// Use `create`.
  explicit sluice_container(const sluice::runtime::Allocator &hostAllocator)
      : allocator(hostAllocator), names(allocator) {}
  ~sluice_container();

  void release();
  void reset();

  /// These enclose the life of an instance. The first checks that its variables agree with the others'.
  sluice_status enter(const sluice_model &model, bool sharesAll);
  void leave(const sluice_model &model, bool sharesAll);

  /// Links an instance's variables to the container's, which take their values if they have none, or with
  /// `replaces`. The caller holds `stateLock`, here and below.
  void share(const sluice_model &model, bool sharesAll, sluice::runtime::Variables &own, bool replaces);
  sluice::runtime::Queue *findQueue(std::string_view name) const;
  void addQueue(sluice::runtime::Queue *queue) { queue->next = std::exchange(queues, queue); }
  /// Takes over `reader`, and gives it or the earlier one of that name. Null if memory ran out.
  sluice::runtime::Cursor *shareReader(std::string_view name, sluice::runtime::Cursor *reader);

  static constexpr uint64_t kLayout = 0x01'736c75696365;
  const uint64_t layout = kLayout;
  const sluice::runtime::Allocator allocator;
  std::atomic<int64_t> resets = 0;
  /// It stands for those of all its instances.
  pthread_rwlock_t stateLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

private:
  struct Shared {
    Shared *next;
    const char *name;
    int32_t dtype;
    int32_t rank;
    /// As its instances declare it.
    int64_t shape[SLUICE_MAX_RANK];
    /// The instances in which it can change, and those in which it is frozen.
    int64_t holders;
    int64_t freezers;
    sluice::runtime::Variable value;
  };

  struct SharedReader {
    SharedReader *next;
    const char *name;
    sluice::runtime::Cursor *reader;
  };

  Shared *find(const char *name) const;
  sluice_status admit(const sluice_variable &variable);
  void count(const sluice_model &model, bool sharesAll, int64_t change);
  void emptyVariables();

  std::atomic<int64_t> references = 1;
  sluice::runtime::Arena names;
  Shared *variables = nullptr;
  sluice::runtime::Queue *queues = nullptr;
  SharedReader *readers = nullptr;
};
