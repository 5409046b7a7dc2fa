/* What generated code calls to use a GPU. Like sluice_rt.h, it is private to one build of Sluice.
 *
 * Work is recorded, and runs in order when the host waits or the call ends. A function that fails records the
 * status in the context. Those that return nothing then do nothing, so a launcher asks only once. */
#ifndef SLUICE_GPU_H
#define SLUICE_GPU_H

#include "sluice_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sluice_device sluice_device;

/* Gives an instance the GPU with this number. On failure it leaves this thread's error. */
typedef sluice_status sluice_open_function(sluice_instance *instance, int32_t number);
sluice_open_function sluice_gpu_open;

/* compiler/backend/link/Exports.cpp builds these two structs. */
typedef struct sluice_cubin {
  const char *image;  /* Null after the last. */
  int32_t capability; /* It runs on this and later ones of the same major version. */
} sluice_cubin;

struct sluice_gpu_program {
  sluice_open_function *open; /* So that a program for the CPU links none of this. */
  const sluice_cubin *cubins; /* From the newest GPU to the oldest. */
  const char *ptx;
  const char *weights;
  int64_t weight_bytes;
  int32_t capability; /* The oldest that runs it: 80 for sm_80. */
  bool uses_cublas;
  bool uses_cudnn;
};

/* As in sluice_rt.h. The first word of a counted buffer is the address of its data on the GPU. */
void *sluice_gpu_arena(sluice_context *context, int64_t index, int64_t bytes);
void *sluice_gpu_allocate(sluice_context *context, int64_t bytes);

void *sluice_gpu_weights(sluice_context *context);

/* Memory that lasts until a launcher or an op next asks for some. */
void *sluice_gpu_scratch(sluice_context *context, int64_t bytes);

/* The host may reuse a source at once, and read a target after it has waited. */
bool sluice_gpu_upload(sluice_context *context, void *target, const void *source, int64_t bytes);
bool sluice_gpu_download(sluice_context *context, void *target, const void *source, int64_t bytes);
bool sluice_gpu_wait(sluice_context *context);

/* Whether the call has not failed. */
bool sluice_gpu_is_ok(sluice_context *context);

/* Every parameter of a kernel has eight bytes. */
void sluice_gpu_launch(sluice_context *context, const char *kernel, int64_t blocks, int64_t threads,
                       const int64_t *arguments, int64_t count);

/* Generated code writes the structs below word by word. */

/* Row-major. A batch stride of 0 repeats one matrix. */
typedef struct sluice_matrix_layout {
  int64_t is_transposed;
  int64_t batch_stride;
} sluice_matrix_layout;

typedef struct sluice_product {
  int64_t dtype;
  int64_t allows_tf32;
  int64_t applies_relu; /* Last of all. */
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  sluice_matrix_layout left;
  sluice_matrix_layout right;
} sluice_product;

/* 16-bit floats are summed in float32. `bias` has an element for each column, and `addend` the result's
 * shape. Either may be null, and both are if the depth may be 0. The addend may be the result itself. */
void sluice_gpu_multiply(sluice_context *context, const sluice_product *product, const void *left,
                         const void *right, const void *bias, const void *addend, void *result);

#define SLUICE_MOST_SPATIAL_AXES 3
#define SLUICE_MOST_GRAPH_AXES (2 + SLUICE_MOST_SPATIAL_AXES)
#define SLUICE_MOST_GRAPH_STEPS 39
#define SLUICE_MOST_GRAPH_TENSORS (2 * SLUICE_MOST_GRAPH_STEPS + 1)

typedef enum sluice_graph_storage {
  SLUICE_GRAPH_MEMORY,
  SLUICE_GRAPH_VIRTUAL, /* It only passes from step to step. */
  SLUICE_GRAPH_SCALAR,
} sluice_graph_storage;

/* An image is [batch, channels, space...], and a filter [outputs, inputs / groups, taps...], however they lie
 * in memory. An axis of size 1 broadcasts. */
typedef struct sluice_graph_tensor {
  int64_t dtype;
  int64_t storage;
  int64_t scalar; /* The bits of a float32. */
  int64_t sizes[SLUICE_MOST_GRAPH_AXES];
  int64_t strides[SLUICE_MOST_GRAPH_AXES];
} sluice_graph_tensor;

typedef enum sluice_graph_function {
  SLUICE_GRAPH_CONVOLVE,        /* Of an image and a filter. */
  SLUICE_GRAPH_FILTER_GRADIENT, /* Of the input and the output's gradient. */
  SLUICE_GRAPH_MATMUL,
  SLUICE_GRAPH_REDUCE_MAX, /* These two go along the axes that have size 1 in the result. */
  SLUICE_GRAPH_REDUCE_SUM,
  SLUICE_GRAPH_ADD,
  SLUICE_GRAPH_SUB,
  SLUICE_GRAPH_MUL,
  SLUICE_GRAPH_DIV,
  SLUICE_GRAPH_MAX,
  SLUICE_GRAPH_MIN,
  SLUICE_GRAPH_NEG,
  SLUICE_GRAPH_ABS,
  SLUICE_GRAPH_EXP,
  SLUICE_GRAPH_LOG,
  SLUICE_GRAPH_ERF,
  SLUICE_GRAPH_TANH,
  SLUICE_GRAPH_RELU,
  SLUICE_GRAPH_RECIPROCAL,
} sluice_graph_function;

/* Tensors go by their numbers. `right` is -1 if there is one operand. */
typedef struct sluice_graph_step {
  int64_t function;
  int64_t left;
  int64_t right;
  int64_t result;
} sluice_graph_step;

/* Work that cuDNN does in one call. Its tensors follow it in memory, and then its steps. The last step's
 * result is the graph's, and has no gaps. */
typedef struct sluice_graph {
  int64_t allows_tensor_cores;
  int64_t is_optional; /* The caller has another way, which beats cuDNN's slow engines of last resort. */
  int64_t rank;
  int64_t tensor_count;
  int64_t step_count;
  struct {
    int64_t padding;
    int64_t stride;
    int64_t dilation;
  } window[SLUICE_MOST_SPATIAL_AXES];
} sluice_graph;

/* `memories` has an address for each tensor. It gives false, and does nothing, only for an optional graph
 * that cuDNN has no engine for. */
bool sluice_gpu_run_graph(sluice_context *context, const sluice_graph *graph, void *const *memories);

/* A sort needs memory for twice its items, which start and end in the first half. */
typedef struct sluice_sorted_item {
  uint64_t key;
  int64_t index;
} sluice_sorted_item;

/* Sorts each row by its keys, stably. Only the first `kept` items of a row are valid afterwards. */
void sluice_gpu_sort(sluice_context *context, sluice_sorted_item *items, int64_t rows, int64_t length,
                     int64_t kept);

/* Scans each row in place, with the two kernels that SCAN in Scan.cu defines. */
void sluice_gpu_scan(sluice_context *context, const char *totals_kernel, const char *scan_kernel, void *data,
                     int64_t rows, int64_t length);

#ifdef __cplusplus
}
#endif

#endif
