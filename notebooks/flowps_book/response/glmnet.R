# A logistic elastic net on given folds, its penalty tuned within each training set.
# Usage: Rscript glmnet.R DIRECTORY N_GENES
# DIRECTORY holds `values` (doubles, gene after gene) and `folds.csv` (the 0/1 outcome, then a column
# per fold with 1 for its test samples). A t-test in each training set keeps N_GENES genes.
# The held-out scores are written to `scores`, one per line, fold after fold.
suppressMessages(library(glmnet))
args <- commandArgs(TRUE)
setwd(args[1])
folds <- read.csv("folds.csv", header = FALSE)
y <- folds[[1]]
X <- matrix(readBin("values", "double", file.size("values") / 8), nrow = length(y))
n_genes <- as.integer(args[2])

make_stratified_folds <- function(y, n) ave(seq_along(y), y, FUN = function(i) sample(rep_len(seq_len(n), length(i))))
select_top_genes <- function(X, y) {
  if (n_genes >= ncol(X)) return(seq_len(ncol(X)))
  centred <- X - rep(colMeans(X), each = nrow(X))
  order(-abs(crossprod(centred, y - mean(y))) / sqrt(colSums(centred^2) + 1e-12))[seq_len(n_genes)]
}

set.seed(0)
missing <- which(is.na(X), arr.ind = TRUE)
scores <- lapply(folds[-1], function(test) {
  train <- test == 0
  if (nrow(missing)) X[missing] <- colMeans(X[train, ], na.rm = TRUE)[missing[, 2]]
  genes <- select_top_genes(X[train, ], y[train])
  fit <- suppressWarnings(cv.glmnet(X[train, genes], y[train], family = "binomial", alpha = 0.5,
                                    foldid = make_stratified_folds(y[train], 5)))
  predict(fit, X[!train, genes], s = "lambda.min")
})
writeLines(format(unlist(scores), digits = 15), "scores")
