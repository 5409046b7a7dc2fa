// NVIDIA's libraries and MPI are opened when an instance is created, so a program starts, and explains
// itself, without them.
#pragma once

#include "sluice.h"

#include <pthread.h>

#include <span>
#include <utility>

namespace sluice::runtime {

/// One for each library, for the whole process. It is never closed.
class Library {
public:
  struct Symbol {
    const char *name;
    void *pointer;
  };

  /// Sets each pointer to its symbol, once. `advice` ends the message of a failure. With `hasPlugins`,
  /// libraries that are opened later see its symbols.
  sluice_status open(const char *file, const char *advice, std::span<const Symbol> symbols,
                     bool hasPlugins = false);

  /// The same for a library that is linked in.
  template <typename Table>
  sluice_status adopt(Table &table, const Table &linked) {
    pthread_mutex_lock(&lock);
    if (!std::exchange(isOpen, true))
      table = linked;
    pthread_mutex_unlock(&lock);
    return SLUICE_OK;
  }

private:
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  bool isOpen = false;
};

} // namespace sluice::runtime

// Each library lists its functions in a macro, and these make a table of the list. The headers rename some
// functions to their versions, so a name is expanded before it is quoted.
#define SLUICE_QUOTE(name) #name
#define SLUICE_DECLARE_FUNCTION(name) decltype(&::name) name; // NOLINT(bugprone-macro-parentheses)
#define SLUICE_LINK_FUNCTION(name) &::name,
#define SLUICE_LIST_FUNCTION(name) {SLUICE_QUOTE(name), static_cast<void *>(&table.name)},
