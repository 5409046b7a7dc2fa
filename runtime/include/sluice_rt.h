/* What generated code calls. This is private to one build of Sluice: hosts use sluice.h.
 *
 * A function that fails records the status and the message in the context and returns null or false.
 * The entry then returns at once, and the runtime takes back whatever the call still holds.
 * Memory from these functions is aligned to 64 bytes, and is not null even if its size is 0. */
#ifndef SLUICE_RT_H
#define SLUICE_RT_H

#include "sluice.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* No machine has this much memory. Generated code computes sizes that saturate here, so none wraps. */
#define SLUICE_TOO_MANY_BYTES (INT64_C(1) << 46)

/* What one call owns: arenas, scratch memory and the status. Contexts are pooled. */
typedef struct sluice_context sluice_context;

/* A dense, row-major tensor that someone else owns. */
typedef struct sluice_view {
  void *data;
  const int64_t *shape;
  int32_t rank;
  int32_t dtype; /* A sluice_dtype. */
} sluice_view;

/* An entry. The runtime has already checked each input's type, rank and static sizes. */
typedef void sluice_entry_function(sluice_context *context, const sluice_view *inputs);

/* An op of the runtime, named sluice_op_*. It fills outputs that the caller has sized. */
typedef bool sluice_op_function(sluice_context *context, const sluice_view *inputs,
                                const sluice_view *outputs);

/* Computes the units [begin, end) of a kernel. `scratch` belongs to the calling thread. */
typedef void sluice_kernel_function(const void *arguments, int64_t begin, int64_t end, void *scratch);

/* An entry as the runtime sees it. compiler/link/Exports.cpp builds this struct and the next. */
typedef struct sluice_entry {
  sluice_entry_info info;
  sluice_entry_function *function;
  int32_t reads_state;
  int32_t writes_state;
} sluice_entry;

typedef struct sluice_model {
  const sluice_entry *entries;
  const sluice_entry *initializers; /* Run in order when an instance is created. */
  const sluice_tensor_info *variables;
  const char *cpu_features; /* LLVM's names, separated by commas. */
  int32_t entry_count;
  int32_t initializer_count;
  int32_t variable_count;
} sluice_model;

/* Fails the call. Each "{}" in `message` stands for the next of `values`. */
void sluice_rt_fail(sluice_context *context, sluice_status status, const char *message,
                    const int64_t *values);

/* The context's arena number `index` (0 or 1), grown to `bytes`. Its contents are undefined. */
void *sluice_rt_arena(sluice_context *context, int64_t index, int64_t bytes);

/* A counted buffer, with one reference that the call holds. */
void *sluice_rt_allocate(sluice_context *context, int64_t bytes);

/* Drops a reference that the call holds. */
void sluice_rt_release(sluice_context *context, void *buffer);

/* The memory of the entry's output `index`: the caller's own, or new memory that the caller will own. */
void *sluice_rt_output(sluice_context *context, int64_t index, const int64_t *shape);

/* A new reference to the counted buffer that a variable holds; writes its sizes to `shape`. */
void *sluice_rt_load(sluice_context *context, int64_t variable, int64_t *shape);

/* Makes a variable hold a counted buffer. The call keeps its own reference. */
void sluice_rt_store(sluice_context *context, int64_t variable, void *buffer, const int64_t *shape);

/* Runs a kernel's `units` and waits for them. Fewer than `grain` units are not worth another thread. */
bool sluice_rt_launch(sluice_context *context, sluice_kernel_function *kernel, const void *arguments,
                      int64_t units, int64_t grain, int64_t scratch_bytes);

#ifdef __cplusplus
}
#endif

#endif
