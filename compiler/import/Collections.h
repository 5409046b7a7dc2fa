// What a MetaGraph says about its variables and its queue runners.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/import/Schema.pb.h"

namespace sluice {

void importCollections(const schema::MetaGraph &meta, ImportedModel &model);

} // namespace sluice
