sluice_library(SluiceLower
  SOURCES ControlFlow.cpp Debugger.cpp Entry.cpp Facts.cpp Form.cpp Lower.cpp Node.cpp OpList.cpp OpTable.cpp Program.cpp
          Seed.cpp State.cpp Unsupported.cpp
          ops/Audio.cpp ops/Cells.cpp ops/Colors.cpp ops/Complex.cpp ops/Convolutions.cpp ops/Ctc.cpp ops/Cudnn.cpp
          ops/Decoding.cpp ops/Diagonals.cpp ops/Einsum.cpp ops/Elementwise.cpp ops/Extern.cpp ops/Files.cpp
          ops/Fourier.cpp ops/Fused.cpp ops/Gradients.cpp ops/Groups.cpp ops/Images.cpp ops/Indexing.cpp
          ops/Levels.cpp ops/LinearAlgebra.cpp ops/Lists.cpp ops/Movement.cpp ops/MutableTables.cpp
          ops/Normalization.cpp ops/Optimizers.cpp ops/Parsing.cpp ops/Patches.cpp ops/Pools.cpp ops/Products.cpp
          ops/Quantization.cpp ops/Quantized.cpp ops/Ragged.cpp ops/Random.cpp ops/Rearranging.cpp ops/Recurrence.cpp
          ops/Reductions.cpp ops/Regex.cpp ops/Reports.cpp ops/Resize.cpp ops/RunTimeAxes.cpp ops/Search.cpp
          ops/Segments.cpp ops/Sequences.cpp ops/Sets.cpp ops/Shapes.cpp ops/Sparse.cpp ops/SparseArithmetic.cpp
          ops/SparseCross.cpp ops/SparseTensor.cpp ops/Special.cpp ops/StridedSlice.cpp ops/Strings.cpp
          ops/Suppression.cpp ops/Tables.cpp ops/TensorArrays.cpp ops/TensorLists.cpp ops/Text.cpp ops/TextCalls.cpp
          ops/Training.cpp ops/Variables.cpp ops/Windows.cpp ops/Xla.cpp
          data/Cache.cpp data/Iterators.cpp data/Queues.cpp data/Readers.cpp data/Stage.cpp data/Stages.cpp
  LINKS SluiceEmit SluiceGraphPasses)
sluice_passes(SluiceLower Lower)
