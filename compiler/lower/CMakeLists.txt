sluice_library(SluiceLower
  SOURCES ControlFlow.cpp Entry.cpp Facts.cpp Form.cpp Lower.cpp Node.cpp OpList.cpp OpTable.cpp Program.cpp State.cpp
          Unsupported.cpp ops/Extern.cpp
          ops/Convolutions.cpp ops/Einsum.cpp ops/Elementwise.cpp ops/Files.cpp ops/Gradients.cpp ops/Images.cpp
          ops/Indexing.cpp ops/Lists.cpp ops/Movement.cpp ops/Normalization.cpp ops/Optimizers.cpp ops/Pools.cpp
          ops/Products.cpp ops/Random.cpp ops/Reductions.cpp ops/Sequences.cpp ops/Shapes.cpp ops/StridedSlice.cpp
          ops/Strings.cpp ops/Tables.cpp ops/TensorArrays.cpp ops/TensorLists.cpp ops/Variables.cpp ops/Windows.cpp
          ops/Cells.cpp ops/Ctc.cpp ops/Cudnn.cpp ops/Fused.cpp ops/Groups.cpp ops/Quantization.cpp ops/Ragged.cpp
          ops/Recurrence.cpp ops/Search.cpp ops/Segments.cpp ops/Sets.cpp ops/Sparse.cpp ops/SparseArithmetic.cpp
          ops/MutableTables.cpp ops/SparseCross.cpp ops/SparseTensor.cpp
          ops/Levels.cpp ops/Quantized.cpp
          ops/Audio.cpp ops/Decoding.cpp ops/Parsing.cpp ops/Regex.cpp ops/Reports.cpp ops/Text.cpp ops/TextCalls.cpp
          ops/Colors.cpp ops/Complex.cpp ops/Diagonals.cpp ops/Fourier.cpp ops/LinearAlgebra.cpp ops/Patches.cpp
          ops/Rearranging.cpp ops/Resize.cpp ops/RunTimeAxes.cpp ops/Special.cpp ops/Suppression.cpp
  LINKS SluiceEmit SluiceGraphPasses)
sluice_passes(SluiceLower Lower)
