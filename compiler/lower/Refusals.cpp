#include "compiler/lower/Refusals.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;

namespace sluice::lower {

ArrayRef<Refusal> getRefusals() {
  static constexpr Refusal kRefusals[] = {
      {"It calls back into Python", "EagerPyFunc GeneratorDataset PyFunc PyFuncStateless"},
      {"A program writes no files but checkpoints and the outputs that it is asked for. Fetch the tensor "
       "instead",
       "CalibrationStatisticsSaver CreateSummaryDbWriter CreateSummaryFileWriter CustomAggregator "
       "DatasetToTFRecord DebugNanCount DebugNumericSummary* DistributedSave DumpTensor ImportEvent "
       "SaveDataset* Snapshot* *SummaryWriter Write*"},
      {"It talks to other processes through TensorFlow's runtime. Sluice has its own way, with --ranks and "
       "--replicas",
       "_HostRecv _HostSend _Recv _Send *Accumulator* AllToAll AutoShardDataset Barrier* Collective* "
       "CrossReplicaSum DataService* DummyIterationCounter *MultiDeviceIterator* Nccl* RebatchDataset* "
       "Recv RegisterDataset* RemoteCall *Rpc* Send WorkerHeartbeat XlaRecv XlaSend XlaSpmd*"},
      {"It lets calls that run side by side wait for each other, and a call that writes state runs alone "
       "here",
       "Batch ConsumeMutexLock MapClear MapIncompleteSize MapPeek MapSize MapStage MapUnstage* Mutex* "
       "OrderedMap* Stage* Unbatch UnbatchGrad Unstage"},
      {"It reads or changes the state of TensorFlow's own runtime",
       "Abort AssertNextDataset AssertPrevDataset CheckPinned ChooseFastest* *compressElement "
       "CompressElement ComputeBatchSize DatasetFingerprint DatasetFromGraph DatasetToGraph* "
       "DeserializeIterator Fact FileSystemSetConfiguration GetOptions ImmutableConst "
       "Iterator*StringHandle* IteratorGetDevice IteratorGetModelProto *MemoryCache NonSerializableDataset "
       "*rapDatasetVariant ReaderRestoreState* ReaderSerializeState* *SeedGenerator SerializeIterator "
       "*SessionHandle* *SessionTensor SleepDataset *SparseToTensorsMap *Stats* SyncDevice "
       "TakeManySparseFromTensorsMap TfLiteSubgraphExecute ThreadPool*"},
      {"TensorFlow makes it only as it runs a graph. Compile the graph as it was saved",
       "__Mkl* _Arg _ArrayToList _Device* _Fused* _ListToArray _Mkl* _ParallelConcat* _Quantized* "
       "_ReadVariablesOp _Retval _ScopedAllocator* _VarHandlesOp _Xla* FilterByLastComponentDataset "
       "MapAndBatchDataset MapDefun ShuffleAndRepeatDataset* XlaLaunch*"},
      {"TensorFlow has no CPU kernel for it, or has one only for Intel's builds",
       "AssignVariableXlaConcatND Conv2DBackpropFilterV2 Conv2DBackpropInputV2 ConvertToCooTensor *FFTND "
       "GenerateBoundingBoxProposals GetMinibatch* GlobalIterId Infeed* MaxPoolGradGradWithArgmax Outfeed* "
       "Prelinearize* QuantizedConcatV2 QuantizedConv2D* QuantizedDepthwiseConv2D* QuantizedMatMulWith* "
       "QuantizedReluX RequantizationRangePerChannel RequantizePerChannel *SparseCore* "
       "StoreMinibatchStatisticsInFdo *TPU* *Xla*ND XlaDequantize XlaHost* XlaSparse*"},
      {"TensorFlow has removed it, or replaced it by an op that Sluice compiles",
       "AdjustContrast Batch*FFT* BatchCholesky* BatchMatrix* BatchNormWithGlobalNormalizationGrad "
       "BatchSelfAdjointEig* BatchSvd *BoostedTrees* CholeskyGrad Conv3DBackpropFilter Conv3DBackpropInput "
       "Experimental* For LegacyParallelInterleaveDatasetV2 LMDB* MatrixExponential NegTrain "
       "ParallelInterleaveDataset RandomCrop Restore RestoreSlice Save SaveSlices ShardedFilespec "
       "ShuffleDatasetV2 Skipgram StatefulStandardNormal TensorSummary TileGrad"},
      {"It belongs to an Estimator, which TensorFlow has dropped, and only trains",
       "GenerateVocabRemapping KMC2ChainInitialization KmeansPlusPlusInitialization LoadAndRemapMatrix "
       "Sdca*"},
      {"It lists folders or opens a database, and a program reads only the files that it is given",
       "ListSnapshotChunksDataset LoadDataset MatchingFiles* RecordInput SqlDataset"},
      {"Sluice has no tensors of such variants: matrices in CSR form, maps, or batches of lists",
       "CompositeTensorVariant* *CSRSparseMatrix* RaggedTensorToVariantGradient SparseMatrix* "
       "TensorListPushBackBatch *TensorMap*"},
      {"This kind of data set is not written yet. Prepare the data before the call",
       "CSVDataset* DenseToSparseBatchDataset DirectedInterleaveDataset GetElementAtIndex "
       "GlobalShuffleDataset GroupBy*Dataset IgnoreErrorsDataset IndexFlatMapDataset "
       "InitializeTableFromDataset ListDataset ParseExampleDataset* RandomDataset* SamplingDataset "
       "SparseTensorSliceDataset UniqueDataset WeightedFlatMapDataset WindowOp"},
      {"It is not written yet",
       "AudioMicrofrontend ConstrainedSequence DebugGradientRefIdentity EncodeProto FusedPadConv2D "
       "FusedResizeAndPadConv2D LearnedUnigramCandidateSampler MaxSpanningTree NearestNeighbors "
       "PhraseTokenize PriorityQueue* QuantizedBatchNormWithGlobalNormalization QuantizedInstanceNorm "
       "QuantizedResizeBilinear RandomIndexShuffle RefSelect RougeL SentenceFragments* "
       "SplitMergeTokenizeWithOffsets StochasticCastToInt TFText>* ThreadUnsafeUnigramCandidateSampler "
       "TokenizerFromLogits UniformQuantized* UniformRequantize"},
  };
  return kRefusals;
}

const Refusal *findRefusal(StringRef op) {
  for (const Refusal &refusal : getRefusals())
    for (StringRef pattern : llvm::split(refusal.ops, ' '))
      if (llvm::cantFail(llvm::GlobPattern::create(pattern)).match(op))
        return &refusal;
  return nullptr;
}

} // namespace sluice::lower
