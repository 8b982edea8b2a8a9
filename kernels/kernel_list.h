#pragma once

#include <variant>

#include "kernels/math/batch_norm.h"
#include "kernels/math/concat.h"
#include "kernels/math/convolution.h"
#include "kernels/math/dropout.h"
#include "kernels/math/elementwise.h"
#include "kernels/math/lrn.h"
#include "kernels/math/match_geometry.h"
#include "kernels/math/optimizer.h"
#include "kernels/math/pooling.h"
#include "kernels/math/pose_loss.h"
#include "kernels/math/procrustes.h"
#include "kernels/math/statistics.h"
#include "kernels/math/upsample.h"
#include "kernels/math/warp.h"

namespace posegrad::kernels {

/// Every portable kernel. Naming one here compiles it for every back end.
using Kernel = std::variant<                                                                    //
    Affine, Product, AddRelu, ReluGradient, Concat, Unary, RowSum, Broadcast, ColumnSum,        //
    Dropout, WarpImages, FinishConvolution,                                                     //
    MaxPool, MaxPoolBackward, AveragePool, AveragePoolBackward, Lrn, LrnBackward,               //
    BatchMoments, RunningMoments, BatchNorm, BatchNormSums, BatchNormBackward,                  //
    BatchedSvd, ToRotation<QuaternionForm>, ToRotation<TwoColumnForm>, ToRotation<MatrixForm>,  //
    ProcrustesCentroids, ProcrustesSolve, ProcrustesBackward, ProcrustesMatchGradients,         //
    UnitRows, Transpose, Upsample, UpsampleBackward, BackProject, LengthAgreement,              //
    MapPeaks, MapLogSums, MapLogSumsBackward, SoftArgmax, SampleMaps,                           //
    JointLoss, PoseDistance, ScaleByTerm,                                                       //
    GradientSquares, DecideUpdate, ApplyUpdate, CommitIfApplied, TallyColumns, MergeTallies>;

/// The elements that a launch covers.
struct Grid {
  int rows = 1, columns = 1;
  bool fp64 = false;     ///< Compute in fp64, not fp32.
  int groups = 1;        ///< For a sum kernel: independent sums, each over `rows` rows.
  bool aligned = false;  ///< In every operand, every eighth column starts a multiple of eight elements.
};

struct Launch {
  Grid grid;
  Kernel kernel;
};

}  // namespace posegrad::kernels
