/* What a C function sees when `sluice compile --extern OP=SYMBOL` makes it stand for a TensorFlow op. */
#ifndef SLUICE_EXTERN_H
#define SLUICE_EXTERN_H

#include "sluice.h"

#ifdef __cplusplus
extern "C" {
#endif

/* sluice_extern_call only grows at its end, so a function works with every later compiler. */
#define SLUICE_EXTERN_VERSION 1

/* One run of a node. It, and all that it points to, lasts until the function returns. */
typedef struct sluice_extern_call sluice_extern_call;
struct sluice_extern_call {
  uint32_t version; /* The compiler's SLUICE_EXTERN_VERSION. */
  int32_t input_count;
  int32_t output_count;
  /* Their data must not be written. */
  const sluice_tensor *inputs;
  /* The type, rank and shape that each must have. Until it is allocated, a size may be SLUICE_DYNAMIC. */
  const sluice_tensor *outputs;

  /* The node's attribute as a scalar, or as a vector if it is a list: int64, float32, bool or strings. A type
   * is its int32 number, a shape an int64 vector, and a tensor itself. Null if there is no such attribute. */
  const sluice_tensor *(*attribute)(sluice_extern_call *call, const char *name);

  /* Returns zeroed memory for an output, or null after failing the call. Allocate each output once. */
  void *(*allocate)(sluice_extern_call *call, int32_t output, int32_t rank, const int64_t *shape);

  /* Copies one element into an allocated output of strings, whose memory must not be written directly. */
  sluice_status (*set_string)(sluice_extern_call *call, int32_t output, int64_t index, const char *data,
                              size_t length);

  /* Copies a message for the host, and returns `status`. Only a call's first failure counts. */
  sluice_status (*fail)(sluice_extern_call *call, sluice_status status, const char *message);
};

/* Calls of a model that run side by side call it from their own threads. It must not throw. */
typedef sluice_status sluice_extern_function(sluice_extern_call *call);

#ifdef __cplusplus
}
#endif

#endif
