/* What hosts have been compiled against. Lines may be added here, but never changed. */
#include "sluice.h"

#define AT(type, member, offset) _Static_assert(offsetof(type, member) == (offset), #type "." #member)
#define IS(constant, value) _Static_assert((constant) == (value), #constant)
#define FUNCTION(member, index, result, ...)                                                                 \
  AT(sluice_api, member, 8 + 8 * (index));                                                                   \
  _Static_assert(_Generic(((sluice_api *)0)->member, result (*)(__VA_ARGS__): 1), #member)

IS(sizeof(sluice_tensor), 168);
IS(sizeof(sluice_string), 16);
IS(sizeof(sluice_tensor_info), 24);
IS(sizeof(sluice_allocator), 24);
IS(SLUICE_DYNAMIC, -1);
IS(SLUICE_NEVER_WAIT, -1);
IS(SLUICE_FRESH_SEED, -1);
IS(SLUICE_OK, 0);
IS(SLUICE_CANCELLED, 1);
IS(SLUICE_INVALID_ARGUMENT, 3);
IS(SLUICE_DEADLINE_EXCEEDED, 4);
IS(SLUICE_NOT_FOUND, 5);
IS(SLUICE_PERMISSION_DENIED, 7);
IS(SLUICE_RESOURCE_EXHAUSTED, 8);
IS(SLUICE_FAILED_PRECONDITION, 9);
IS(SLUICE_OUT_OF_RANGE, 11);
IS(SLUICE_UNIMPLEMENTED, 12);
IS(SLUICE_INTERNAL, 13);
IS(SLUICE_DATA_LOSS, 15);
IS(SLUICE_FLOAT32, 1);
IS(SLUICE_FLOAT64, 2);
IS(SLUICE_INT32, 3);
IS(SLUICE_UINT8, 4);
IS(SLUICE_INT16, 5);
IS(SLUICE_INT8, 6);
IS(SLUICE_STRING, 7);
IS(SLUICE_COMPLEX64, 8);
IS(SLUICE_INT64, 9);
IS(SLUICE_BOOL, 10);
IS(SLUICE_BFLOAT16, 14);
IS(SLUICE_UINT16, 17);
IS(SLUICE_COMPLEX128, 18);
IS(SLUICE_FLOAT16, 19);
IS(SLUICE_UINT32, 22);
IS(SLUICE_UINT64, 23);
IS(SLUICE_DEVICE_CPU, 1);
IS(SLUICE_DEVICE_CUDA, 2);

AT(sluice_tensor, data, 0);
AT(sluice_tensor, capacity, 8);
AT(sluice_tensor, dtype, 16);
AT(sluice_tensor, rank, 20);
AT(sluice_tensor, shape, 24);
AT(sluice_tensor, device_type, 152);
AT(sluice_tensor, device_id, 156);
AT(sluice_tensor, owner, 160);
AT(sluice_string, data, 0);
AT(sluice_string, length, 8);
AT(sluice_allocator, allocate, 0);
AT(sluice_allocator, release, 8);
AT(sluice_allocator, user, 16);
AT(sluice_options, struct_size, 0);
AT(sluice_options, threads, 8);
AT(sluice_options, allocator, 16);
AT(sluice_options, gpu, 40);
AT(sluice_options, container, 48);
AT(sluice_options, timeout_ms, 56);
AT(sluice_options, shares_all, 64);
AT(sluice_options, seed, 72);
AT(sluice_options, allows_capture, 80);
AT(sluice_tensor_info, name, 0);
AT(sluice_tensor_info, shape, 8);
AT(sluice_tensor_info, rank, 16);
AT(sluice_tensor_info, dtype, 20);
AT(sluice_entry_info, name, 0);
AT(sluice_entry_info, inputs, 8);
AT(sluice_entry_info, outputs, 16);
AT(sluice_entry_info, input_count, 24);
AT(sluice_entry_info, output_count, 28);
AT(sluice_api, version, 0);

FUNCTION(entry, 0, const sluice_entry_info *, int32_t);
FUNCTION(create, 1, sluice_status, const sluice_options *, sluice_instance **);
FUNCTION(destroy, 2, void, sluice_instance *);
FUNCTION(call, 3, sluice_status, sluice_instance *, int32_t, const sluice_tensor *const *,
         sluice_tensor *const *);
FUNCTION(release, 4, void, sluice_tensor *);
FUNCTION(error, 5, const char *, void);
FUNCTION(reset, 6, sluice_status, sluice_instance *);
FUNCTION(save, 7, sluice_status, sluice_instance *, const char *);
FUNCTION(restore, 8, sluice_status, sluice_instance *, const char *);
FUNCTION(variable, 9, const sluice_tensor_info *, int32_t);
FUNCTION(get, 10, sluice_status, sluice_instance *, const char *, sluice_tensor *);
FUNCTION(set, 11, sluice_status, sluice_instance *, const char *, const sluice_tensor *);
FUNCTION(create_container, 12, sluice_status, const sluice_allocator *, sluice_container **);
FUNCTION(reset_container, 13, sluice_status, sluice_container *);
FUNCTION(release_container, 14, void, sluice_container *);
FUNCTION(cancel, 15, sluice_status, sluice_instance *);
