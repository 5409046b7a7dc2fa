// The C interface of the library that runs dumps in the reference interpreter.
#pragma once

#include "sluice.h"

struct SluiceInterpreterApi {
  /// `dump` is the text of a module after the phase `differentiate`, with its weights.
  sluice_status (*create)(sluice_string dump, const sluice_options *options, sluice_instance **instance);
  const sluice_entry_info *(*entry)(sluice_instance *instance, int32_t index);
  /// It has only `destroy`, `call`, `release`, `error`, `cancel`, `create_container` and `release_container`.
  /// An instance takes one call at a time.
  sluice_api rest;
};

extern "C" const SluiceInterpreterApi sluice_interpreter;
