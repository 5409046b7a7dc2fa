// What a MetaGraph says about its variables and its queue runners.
#pragma once

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/tensorflow/Schema.pb.h"

namespace sluice {

void importCollections(const schema::MetaGraph &meta, ImportedModel &model);

} // namespace sluice
