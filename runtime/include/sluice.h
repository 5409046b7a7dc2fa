/* The C interface that every compiled model shares. */
#ifndef SLUICE_H
#define SLUICE_H

#include <stddef.h>
#include <stdint.h>

/* sluice_api and sluice_options only grow at their ends, so a host works with every later model. */
#define SLUICE_API_VERSION 1
#define SLUICE_MAX_RANK 16
/* In a sluice_tensor_info: the size is chosen by each call. */
#define SLUICE_DYNAMIC (-1)

/* TensorFlow's status codes, with its numbers. */
typedef enum sluice_status {
  SLUICE_OK = 0,
  SLUICE_CANCELLED = 1,
  SLUICE_INVALID_ARGUMENT = 3,
  SLUICE_DEADLINE_EXCEEDED = 4,
  SLUICE_NOT_FOUND = 5,
  SLUICE_PERMISSION_DENIED = 7,
  SLUICE_RESOURCE_EXHAUSTED = 8,
  SLUICE_FAILED_PRECONDITION = 9,
  SLUICE_OUT_OF_RANGE = 11,
  SLUICE_UNIMPLEMENTED = 12,
  SLUICE_INTERNAL = 13,
  SLUICE_DATA_LOSS = 15
} sluice_status;

/* TensorFlow's element types, with its numbers. */
typedef enum sluice_dtype {
  SLUICE_FLOAT32 = 1,
  SLUICE_FLOAT64 = 2,
  SLUICE_INT32 = 3,
  SLUICE_UINT8 = 4,
  SLUICE_INT16 = 5,
  SLUICE_INT8 = 6,
  SLUICE_STRING = 7,    /* Each element is a sluice_string. */
  SLUICE_COMPLEX64 = 8, /* Each element is its real part, then its imaginary part. */
  SLUICE_INT64 = 9,
  SLUICE_BOOL = 10,
  SLUICE_BFLOAT16 = 14,
  SLUICE_UINT16 = 17,
  SLUICE_COMPLEX128 = 18,
  SLUICE_FLOAT16 = 19,
  SLUICE_UINT32 = 22,
  SLUICE_UINT64 = 23
} sluice_dtype;

/* Where a tensor's data is, with DLPack's numbers. 0 also means the CPU. */
typedef enum sluice_device_type { SLUICE_DEVICE_CPU = 1, SLUICE_DEVICE_CUDA = 2 } sluice_device_type;

/* Any bytes, with no final zero. Those of an output follow its elements, in the same memory. */
typedef struct sluice_string {
  const char *data;
  size_t length;
} sluice_string;

/* A dense, row-major tensor. Start from zeros: `sluice_tensor t = {0};`.
 *
 * An input needs `data`, `dtype`, `rank` and `shape`; a call only reads it.
 * An output with null `data` is allocated by the call and must be released. To supply the memory yourself,
 * set `data` and `capacity`. Either way the call sets `dtype`, `rank` and `shape`.
 * A model that is compiled for CUDA also takes and gives numbers in the GPU's memory: set `device_type`. */
typedef struct sluice_tensor {
  void *data;      /* Aligned to the size of an element. */
  size_t capacity; /* Of an output: the bytes that `data` has room for. */
  int32_t dtype;   /* A sluice_dtype. */
  int32_t rank;
  int64_t shape[SLUICE_MAX_RANK];
  int32_t device_type; /* A sluice_device_type. */
  int32_t device_id;   /* Of a GPU: it must be the instance's. */
  void *owner;         /* Set on memory that a call allocated. */
} sluice_tensor;

/* Where an instance gets its memory. Both functions may be called from any thread that calls the model. */
typedef struct sluice_allocator {
  void *(*allocate)(void *user, size_t bytes, size_t alignment); /* Returns null on failure. */
  void (*release)(void *user, void *memory);
  void *user;
} sluice_allocator;

/* Variables and queues that instances share by name, also those of different models. */
typedef struct sluice_container sluice_container;

/* As a timeout: a call that would have to wait on a queue fails at once. */
#define SLUICE_NEVER_WAIT (-1)

/* As a seed: the instance gets one that no other has. */
#define SLUICE_FRESH_SEED (-1)

/* Start from `sluice_options options = SLUICE_DEFAULT_OPTIONS;`. */
typedef struct sluice_options {
  size_t struct_size;
  int32_t threads;             /* The most that one call uses; 0 means one per available processor. */
  sluice_allocator allocator;  /* Null functions mean the C library's. */
  int32_t gpu;                 /* CUDA's number of the GPU, for a model that is compiled for one. */
  sluice_container *container; /* Null shares nothing. An instance in a container uses its allocator. */
  int64_t timeout_ms;          /* When a call stops in a loop or while it waits on a queue; 0 means never. */
  /* If not 0, the container also holds the tables, readers, iterators and random streams. The model must then
   * stay loaded for as long as the container lasts. */
  int64_t shares_all;
  /* From 0 up, it fixes the random ops that have no seed of their own. All processes of a job take the
   * first's. */
  int64_t seed;
  /* If not 0, calls of cuDNN and cuBLASLt may be captured into CUDA graphs. That saves launches, but no other
   * thread may wait for the whole GPU during a call, as cudaDeviceSynchronize does. */
  int64_t allows_capture;
} sluice_options;

#define SLUICE_DEFAULT_OPTIONS                                                                               \
  {sizeof(sluice_options), 0, {NULL, NULL, NULL}, 0, NULL, 0, 0, SLUICE_FRESH_SEED, 0}

/* If the rank may differ from call to call, this describes the highest. */
typedef struct sluice_tensor_info {
  const char *name;
  const int64_t *shape;
  int32_t rank;
  int32_t dtype;
} sluice_tensor_info;

typedef struct sluice_entry_info {
  const char *name;
  const sluice_tensor_info *inputs;
  const sluice_tensor_info *outputs;
  int32_t input_count;
  int32_t output_count;
} sluice_entry_info;

typedef struct sluice_instance sluice_instance;

/* Everything that a host needs to run a model that it did not know when it was built. */
typedef struct sluice_api {
  uint32_t version;
  /* Describes entry 0, 1, ...; null past the last one. */
  const sluice_entry_info *(*entry)(int32_t index);
  /* `options` may be null. On failure `*instance` is null. */
  sluice_status (*create)(const sluice_options *options, sluice_instance **instance);
  /* No call may be running. Outputs stay valid. Null is ignored. */
  void (*destroy)(sluice_instance *instance);
  /* `inputs` and `outputs` point to one tensor for each that the entry describes, in its order. */
  sluice_status (*call)(sluice_instance *instance, int32_t entry, const sluice_tensor *const *inputs,
                        sluice_tensor *const *outputs);
  /* Frees an output that a call allocated and clears its `data`. Any other tensor is left alone. */
  void (*release)(sluice_tensor *tensor);
  /* The message of this thread's last failure. */
  const char *(*error)(void);

  /* The functions below wait for the calls that use variables, and change nothing if they fail. */

  /* Gives the instance the state that it had when it was created. */
  sluice_status (*reset)(sluice_instance *instance);
  /* Writes a TensorFlow checkpoint under `prefix`, and the file `checkpoint` beside it. */
  sluice_status (*save)(sluice_instance *instance, const char *prefix);
  /* `path` is a checkpoint's prefix, one of its files, or its folder. */
  sluice_status (*restore)(sluice_instance *instance, const char *path);
  /* Describes variable 0, 1, ... of those that are not frozen; null past the last one. */
  const sluice_tensor_info *(*variable)(int32_t index);
  /* Copies a variable to `value`, which is treated like a call's output. */
  sluice_status (*get)(sluice_instance *instance, const char *name, sluice_tensor *value);
  sluice_status (*set)(sluice_instance *instance, const char *name, const sluice_tensor *value);

  /* These work on any container, whichever model made it. */

  /* `allocator` may be null. On failure `*container` is null. */
  sluice_status (*create_container)(const sluice_allocator *allocator, sluice_container **container);
  /* Empties its variables and queues. Each instance brings its first values again when it is next used. */
  sluice_status (*reset_container)(sluice_container *container);
  /* The container lasts until its instances are destroyed too. Null is ignored. */
  void (*release_container)(sluice_container *container);

  /* Makes the calls that have begun fail with SLUICE_CANCELLED, at their next turn of a loop or wait on a
   * queue. It does not wait for them, and later calls are not affected. */
  sluice_status (*cancel)(sluice_instance *instance);
} sluice_api;

/* The type of NAME_api, which a shared library also exports as "sluice_model_api".
 * Pass SLUICE_API_VERSION. The result is null if the model is older than that. */
typedef const sluice_api *sluice_api_function(uint32_t version);

#endif
