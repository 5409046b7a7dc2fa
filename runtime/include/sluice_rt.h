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

/* Handing work to another thread, and getting the results into this one's cache, costs about this much. */
#define SLUICE_CYCLES_WORTH_A_THREAD INT64_C(12000)

/* The dtype of a list, whose data is a counted buffer that only the ops of the runtime look into. */
#define SLUICE_LIST 21

/* What one call owns: arenas, scratch memory and the status. Contexts are pooled.
 * It starts with an atomic int64, which asks for `sluice_rt_poll` while it is not 0. */
typedef struct sluice_context sluice_context;

/* A dense, row-major tensor that someone else owns. Strings are handles: see runtime/core/Strings.h. */
typedef struct sluice_view {
  void *data;
  const int64_t *shape;
  int32_t rank;
  int32_t dtype; /* A sluice_dtype. */
} sluice_view;

/* An entry. The runtime has already checked each input's type, rank and static sizes. */
typedef void sluice_entry_function(sluice_context *context, const sluice_view *inputs);

/* What an op of the runtime is given. It either fills outputs that the caller has sized, or gives each a
 * counted buffer and replaces the sizes that are SLUICE_DYNAMIC. */
typedef struct sluice_call {
  sluice_context *context;
  const sluice_view *inputs;
  sluice_view *outputs;
  const char *subject; /* What messages start with. */
  int64_t input_count;
  int64_t output_count;
} sluice_call;

/* An op of the runtime, named sluice_op_*. */
typedef bool sluice_op_function(const sluice_call *call);

/* Computes the units [begin, end) of a kernel. `scratch` belongs to the calling thread for the whole launch,
 * and its first word starts as 0. */
typedef void sluice_kernel_function(const void *arguments, int64_t begin, int64_t end, void *scratch);

/* An entry as the runtime sees it. compiler/backend/link/Exports.cpp builds this struct and those below. */
typedef struct sluice_entry {
  sluice_entry_info info;
  sluice_entry_function *function;
  int32_t reads_state;
  int32_t writes_state;
  const bool *on_gpu; /* For each input, then each output. Null if none is. */
  const char *fills;  /* For one thread of a queue runner, which stands among the initializers: its queue. */
  const struct sluice_entry *others; /* What processes 1, 2, ... run in its place. Null if all run this. */
  const bool *open_inputs; /* For each input: whether it may come with a lower rank. Null if none may. */
} sluice_entry;

typedef enum sluice_variable_role {
  SLUICE_VARIABLE_SAVED,    /* A checkpoint must hold it. */
  SLUICE_VARIABLE_OPTIONAL, /* It is saved if it has a value, and restored if the checkpoint holds it. */
  SLUICE_VARIABLE_TABLE,    /* Of a lookup table. Only a mutable one has a key, and is saved. */
  SLUICE_VARIABLE_FROZEN    /* It is part of the code. Only the CRC of its value is known. */
} sluice_variable_role;

#define SLUICE_EACH_PROCESS (-1)

typedef struct sluice_variable {
  sluice_tensor_info info;
  const char *key; /* In a checkpoint. */
  /* For one part of a partitioned tensor: the sizes of the whole, then where the part starts. Else null. */
  const int64_t *partition;
  int32_t role; /* A sluice_variable_role. */
  uint32_t crc;
  bool on_gpu;
  int32_t process; /* That holds it, or SLUICE_EACH_PROCESS. */
} sluice_variable;

/* A tensor as a checkpoint's data file holds it. */
typedef struct sluice_saved_tensor {
  const char *key;
  const int64_t *shape;
  /* If the data is only a part of the tensor: where that starts, then its sizes. Else null. */
  const int64_t *slice;
  const char *data;
  int64_t bytes;
  int32_t rank;
  int32_t dtype; /* Any of TensorFlow's. */
  uint32_t crc;
} sluice_saved_tensor;

typedef struct sluice_gpu_program sluice_gpu_program;

typedef struct sluice_job_program {
  sluice_status (*open)(sluice_instance *instance);
  const bool *has_gpu; /* For each process. */
  int32_t process_count;
} sluice_job_program;

typedef struct sluice_model {
  const sluice_entry *entries;
  const sluice_entry *initializers; /* Run in order when an instance is created. */
  const sluice_variable *variables;
  const sluice_saved_tensor *kept; /* The rest of the checkpoint, which a save carries through. */
  const char *strings;             /* The records of the constant strings. */
  const char *cpu_features;        /* LLVM's names, separated by commas. */
  int32_t entry_count;
  int32_t initializer_count;
  int32_t variable_count;
  int32_t kept_count;
  const sluice_gpu_program *gpu; /* Null in a program for the CPU. */
  const sluice_job_program *job; /* Null in a program for one process. */
  int32_t is_guarded;            /* Compiled with --sanitize address. */
} sluice_model;

/* Called between the turns of a loop. Fails the call if it has been cancelled or its time is up. */
bool sluice_rt_poll(sluice_context *context);

/* Fails the call. Each "{}" in `message` stands for the next of `values`. */
void sluice_rt_fail(sluice_context *context, sluice_status status, const char *message,
                    const int64_t *values);

/* The context's arena number `index` (0 or 1), grown to `bytes`. Its contents are undefined. */
void *sluice_rt_arena(sluice_context *context, int64_t index, int64_t bytes);

/* A counted buffer, with one reference that the call holds. */
void *sluice_rt_allocate(sluice_context *context, int64_t bytes);

/* On the entry's first call, sets counted buffers of these sizes aside for its later calls. */
bool sluice_rt_reserve(sluice_context *context, const int64_t *sizes, int64_t count);

/* Gives the call another reference to a counted buffer. */
void *sluice_rt_retain(sluice_context *context, void *buffer);

/* Trades a reference for one to a buffer of `bytes` that may be overwritten and starts with the same `kept`
 * bytes: the same one, unless it is too small or others hold it too. `variable`, if it is not -1, is about to
 * be replaced and so does not count. */
void *sluice_rt_own(sluice_context *context, void *buffer, int64_t bytes, int64_t kept, int64_t variable);

/* Drops a reference that the call holds. */
void sluice_rt_release(sluice_context *context, void *buffer);

/* The memory of the entry's output `index`: the caller's own, or new memory that the caller will own. */
void *sluice_rt_output(sluice_context *context, int64_t index, const int64_t *shape);

/* 1 if a variable has been given a value, else 0. */
int64_t sluice_rt_has_value(sluice_context *context, int64_t variable);

/* A new reference to the counted buffer that a variable holds; writes its sizes to `shape`. */
void *sluice_rt_load(sluice_context *context, int64_t variable, int64_t *shape);

/* Makes a variable hold a counted buffer. The call keeps its own reference. */
bool sluice_rt_store(sluice_context *context, int64_t variable, void *buffer, const int64_t *shape);

/* How many threads a launch can have. */
int64_t sluice_rt_threads(sluice_context *context);

/* Runs a kernel's `units` and waits for them. Fewer than `grain` units are not worth another thread. */
bool sluice_rt_launch(sluice_context *context, sluice_kernel_function *kernel, const void *arguments,
                      int64_t units, int64_t grain, int64_t scratch_bytes);

/* Which version of a portable program to run, from 0 for the oldest. */
int64_t sluice_rt_cpu_level(void);

/* An executable compiled with --profile calls these around each kernel and each op. `start` is what the first
 * has returned, and `site` numbers the place of the call. */
int64_t sluice_rt_profile_start(void);
void sluice_rt_profile_work(int64_t operations, int64_t bytes, const char *shapes, const char *missed);
void sluice_rt_profile_end(int64_t site, const char *kernel, const char *nodes, int64_t start);

#ifdef __cplusplus
}
#endif

#endif
