# Score samples with the model in this directory, as `flowps predict` does. It needs only base R.
#
#     Rscript score.R TABLE OUT [--labels FILE] [--reference TABLE]
#
# TABLE is a CSV or TSV file in UTF-8, with a header and with ids in its first column. Genes may be
# columns or rows. --labels holds the covariates, if TABLE does not. A pooled model needs
# --reference. formula.md describes the computation, and the CSV files hold all its parameters.

if (!l10n_info()[["UTF-8"]]) invisible(suppressWarnings(Sys.setlocale("LC_CTYPE", "C.UTF-8")))

raise_error <- function(...) stop(..., call. = FALSE)

list_names <- function(names) {
  paste0(toString(sQuote(head(names, 10), FALSE)), if (length(names) > 10) " and more")
}

# ---- Reading and writing ----

# Text that a spreadsheet would run as a formula is written with a leading apostrophe.
FORMULA <- "(?=(?![+-]\\d+(\\.\\d+)?$)(\\s*[=+@-]|[\t\r\n]))"

# Read a delimited file as a matrix of text, whose first row is the header.
read_cells <- function(path) {
  if (!file_test("-f", path)) raise_error("There is no file ", path, ".")
  header <- gsub('"[^"]*"', "", readLines(path, 1, warn = FALSE), useBytes = TRUE)
  delimiter <- Find(function(x) any(grepl(x, header, useBytes = TRUE)), c("\t", ",", ";"))
  if (is.null(delimiter)) raise_error(path, ": expected a UTF-8 header with commas or tabs.")
  widths <- count.fields(path, delimiter, quote = '"', comment.char = "")
  if (anyNA(widths)) {
    raise_error(path, ", row ", which(is.na(widths))[1], ": a quote is not closed on its line.")
  }
  cells <- scan(
    path, "", sep = delimiter, quote = '"', na.strings = character(), quiet = TRUE,
    encoding = "UTF-8"
  )
  if (!all(validUTF8(cells))) raise_error(path, " is not in UTF-8. Save it as UTF-8.")
  if (length(widths) < 2) raise_error(path, " has no rows.")
  if (widths[1] == widths[2] - 1) {  # write.table gives the row names no header
    cells <- c("", cells)
    widths[1] <- widths[2]
  }
  if (!is.na(row <- which(widths != widths[1])[1])) {
    raise_error(path, ", row ", row, ": expected ", widths[1], " fields, got ", widths[row], ".")
  }
  cells <- matrix(cells, ncol = widths[1], byrow = TRUE)
  cells[rowSums(cells != "") > 0, c(TRUE, colSums(cells != "")[-1] > 0), drop = FALSE]
}

# Read one of the model's tables, which are in the directory of this script.
read_parameters <- function(name, text_columns) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1])
  path <- file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), name)
  table <- read.csv(path, colClasses = "character", na.strings = character(), encoding = "UTF-8")
  is_text <- names(table) %in% text_columns
  unescape_text <- function(text) sub(paste0("^'", FORMULA), "", text, perl = TRUE)
  table[is_text] <- lapply(table[is_text], unescape_text)
  table[!is_text] <- lapply(table[!is_text], as.numeric)
  table
}

# Read a table as a matrix of text, with named samples in rows. `columns` decide the orientation.
read_samples <- function(path, columns) {
  cells <- read_cells(path)
  count_matches <- function(names) sum(!is.na(match_names(columns, trimws(names[-1]))))
  matches <- c(count_matches(cells[1, ]), count_matches(cells[, 1]))
  if (max(matches) == 0) {
    raise_error(path, ": neither the header nor the first column has ", list_names(columns), ".")
  }
  if (cells[1, 1] %in% columns) {
    raise_error(path, " has no sample ids. Add them as the first column, or as the header.")
  }
  if (matches[2] > matches[1]) cells <- t(cells)
  samples <- trimws(cells[-1, 1])
  if (length(invalid <- unique(samples[duplicated(samples) | samples == ""]))) {
    raise_error(path, ": these sample ids are repeated or empty: ", list_names(invalid), ".")
  }
  matrix(cells[-1, -1], length(samples), dimnames = list(samples, trimws(cells[1, -1])))
}

# Return the name in `available` of each of `requested`, or NA. An exact match is preferred; then
# one that ignores letter case, R's make.names, or the version of an Ensembl or RefSeq id.
match_names <- function(requested, available) {
  key_functions <- list(
    identity,
    tolower,
    function(x) sub("^x([0-9.])", "\\1", gsub("[^\\pL\\pN]", ".", tolower(x), perl = TRUE)),
    function(x) sub("^(ens[a-z]*\\d+|[nx][mr]_\\d+)\\.\\d+", "\\1", tolower(x), perl = TRUE)
  )
  matches <- rep(NA_character_, length(requested))
  for (get_key in key_functions) {
    unused <- setdiff(available, matches)
    left <- get_key(requested[is.na(matches)])
    right <- get_key(unused)
    ambiguous <- c(left[duplicated(left)], right[duplicated(right)])
    matches[is.na(matches)] <- ifelse(left %in% ambiguous, NA, unused[match(left, right)])
  }
  matches
}

is_missing <- function(text) {
  grepl(paste0("^(?:", settings[["missing_pattern"]], ")$"), trimws(text), TRUE, perl = TRUE)
}

# Convert a matrix of text to numbers, with NA where a value is missing.
parse_numbers <- function(cells) {
  numbers <- suppressWarnings(array(as.numeric(cells), dim(cells), dimnames(cells)))
  others <- which(!is.finite(numbers))
  if (length(invalid <- others[!is_missing(cells[others])])) {
    index <- arrayInd(invalid[1], dim(cells))
    raise_error(
      "Expected a number, but sample ", list_names(rownames(cells)[index[1]]), " has ",
      list_names(cells[invalid[1]]), " for ", list_names(colnames(cells)[index[2]]), "."
    )
  }
  replace(numbers, others, NA)
}

# Return the values of those `genes` that the table has. Repeated genes are averaged.
extract_genes <- function(cells, genes) {
  gene_of_column <- genes[match(colnames(cells), match_names(genes, colnames(cells)))]
  values <- t(parse_numbers(cells[, !is.na(gene_of_column), drop = FALSE]))
  groups <- gene_of_column[!is.na(gene_of_column)]
  values <- t(rowsum(values, groups, na.rm = TRUE) / rowsum(1 - is.na(values), groups))
  is_empty <- rowSums(!is.na(values) & (values != 0 | ncol(values) <= 2)) == 0
  validate_samples(values, is_empty, "have no values, or only zeros")
  values
}

# Return a column for each of `genes`, which is NA if `values` lacks the gene.
select_genes <- function(values, genes) values[, match(genes, colnames(values)), drop = FALSE]

validate_samples <- function(values, is_invalid, problem) {
  if (any(is_invalid)) {
    raise_error("These samples ", problem, ": ", list_names(rownames(values)[is_invalid]), ".")
  }
}

write_scores <- function(samples, scores, path) {
  header <- "sample,score"
  if (file.exists(path) && !all(readLines(path, 1, warn = FALSE) == header)) {
    raise_error(path, " exists, and is no earlier output of this script. Choose another name.")
  }
  samples <- gsub('"', '""', sub(paste0("^", FORMULA), "'", samples, perl = TRUE))
  rows <- paste0('"', samples, '",', ifelse(is.na(scores), "", sprintf("%.17g", scores)))
  writeLines(c(header, enc2utf8(rows)), path, useBytes = TRUE)
}

# ---- Normalisation ----

# Repeat a value per gene for every sample, in the shape of `values`.
expand_rows <- function(per_gene, values) matrix(per_gene, nrow(values), ncol(values), byrow = TRUE)

compute_cpm <- function(values, library_genes) {
  highest <- apply(values, 1, max, na.rm = TRUE)
  validate_samples(values, rowSums(values < 0, na.rm = TRUE) > 0, "have negative counts")
  if (settings[["from_log"]] == "1") {
    validate_samples(values, highest > 50, "are not log2(count + 1)")
    values <- 2^values - 1
  } else if (settings[["expects_high_counts"]] == "1") {
    validate_samples(values, highest < 25, "look logged, or have hardly any reads")
  }
  references <- library_genes[library_genes$reference == 1, ]
  if (nrow(references)) {
    if (length(absent <- setdiff(references$gene, colnames(values)))) {
      raise_error("The table lacks the model's reference genes ", list_names(absent), ".")
    }
    counts <- select_genes(values, references$gene)
    depths <- rowMeans(counts / expand_rows(references$mean_cpm, counts), na.rm = TRUE)
  } else {
    fractions <- proportions(library_genes$mean_cpm)[match(colnames(values), library_genes$gene)]
    if (ncol(values) < nrow(library_genes) / 2 || sum(fractions) < 0.5) {
      raise_error("The table has too few of the genes in normalisation.csv for a library size.")
    }
    depths <- rowSums(values, na.rm = TRUE) / (1e6 * drop((!is.na(values)) %*% fractions))
  }
  validate_samples(values, is.na(depths) | depths <= 0, "have no reads for a library size")
  values / depths
}

# Return the normalised values of those of the model's genes that the table has.
normalise_genes <- function(cells) {
  method <- settings[["normalisation"]]
  library_genes <- if (endsWith(method, "CPM")) read_parameters("normalisation.csv", "gene")
  values <- extract_genes(cells, union(genes$gene, library_genes$gene))
  if (endsWith(method, "CPM")) values <- compute_cpm(values, library_genes)
  prior <- as.numeric(settings[["prior"]])
  if (startsWith(method, "log2")) log2(pmax(values, -0.5) + prior) else values
}

# Apply to `x` the linear map that puts each gene of `reference` on the training scale.
map_from_reference <- function(x, reference) {
  if (nrow(reference) < 15) {
    raise_error("--reference: expected at least 15 samples, got ", nrow(reference), ".")
  }
  means <- colMeans(reference, na.rm = TRUE)
  sds <- apply(reference, 2, sd, na.rm = TRUE)
  sds[which(sds <= 1e-10 * abs(means) | colSums(!is.na(reference)) < 7.5)] <- NA
  z <- (x - expand_rows(means, x)) / expand_rows(sds, x)
  z * expand_rows(genes$training_sd, x) + expand_rows(genes$training_mean, x)
}

# ---- Scores ----

# `x` has a row per sample and a column per row of weights.csv.
compute_gene_scores <- function(x) {
  z <- (x - expand_rows(genes$mean, x)) / expand_rows(genes$scale, x)
  sum_terms <- function(terms, weights = genes$weight) replace(terms, is.na(terms), 0) %*% weights
  if (settings[["scorer"]] == "GeneScore") {
    is_kept <- !is.na(z) & abs(z) < expand_rows(genes$reach, x)
    clipped <- pmin(pmax(z, -2), 2)
    trimmed <- sum_terms(is_kept * (clipped - expand_rows(genes$flowps_centre, x)))
    plain <- sum_terms(clipped - expand_rows(genes$plain_centre, x))
    return(ifelse(rowSums(is_kept) > 0, trimmed, plain))
  }
  if (settings[["scorer"]] == "Cox") return(drop(sum_terms(z)))
  weights <- as.matrix(genes[startsWith(names(genes), "weight_")])
  intercepts <- as.numeric(settings[startsWith(names(settings), "intercept_")])
  sums <- sum_terms(z, weights)
  rowMeans(1 / (1 + exp(-sums - expand_rows(intercepts, sums))))
}

# Return one covariate's contribution to each sample's score: 0 if missing, NA if out of range.
compute_covariate_terms <- function(column, terms) {
  if (any(terms$term == "category")) {
    get_key <- function(x) sub("^(-?\\d+)[.,]00?$", "\\1", sub("\\.+$", "", tolower(trimws(x))))
    index <- match(get_key(column), get_key(terms$category))
    if (length(unknown <- unique(column[is.na(index) & !is_missing(column)]))) {
      raise_error(
        "The covariate ", list_names(terms$covariate[1]), ": expected one of ",
        list_names(terms$category), ", got ", list_names(unknown), "."
      )
    }
    return(ifelse(is.na(index), 0, terms$weight[index] - sum(terms$weight * terms$value)))
  }
  values <- drop(parse_numbers(column))
  linear <- terms[terms$term == "linear", ]
  knots <- terms[terms$term == "knot", ]
  result <- linear$weight * (values - linear$value)
  if (nrow(knots)) {
    method <- if (nrow(knots) > 1) "linear" else "constant"
    result <- result + approx(knots$value, knots$weight, values, method, rule = 2)$y
    limits <- range(knots$value) + c(-0.25, 0.25) * diff(range(knots$value))
    is_outside <- values < limits[1] | values > limits[2]
  } else {
    is_outside <- abs(result) > 5
  }
  ifelse(is.na(values), 0, ifelse(is_outside, NA, result))
}

add_clinical_terms <- function(gene_scores, cells, labels_path) {
  terms <- read_parameters("clinical.csv", c("term", "covariate", "category"))
  covariates <- setdiff(terms$covariate, "")
  if (!is.null(labels_path)) {
    labels <- read_samples(labels_path, covariates)
    validate_samples(cells, !rownames(cells) %in% rownames(labels), "are not in --labels")
    cells <- labels[match(rownames(cells), rownames(labels)), , drop = FALSE]
  }
  columns <- match_names(covariates, colnames(cells))
  if (length(absent <- covariates[is.na(columns)])) {
    raise_error("The covariates ", list_names(absent), " are absent. Add them, or give --labels.")
  }
  weights <- setNames(terms$weight, terms$term)
  scores <- weights[["intercept"]] + weights[["gene score"]] * gene_scores
  for (index in seq_along(covariates)) {
    rows <- terms[terms$covariate == covariates[index], ]
    scores <- scores + compute_covariate_terms(cells[, columns[index], drop = FALSE], rows)
  }
  scores
}

score_samples <- function(cells, options) {
  values <- normalise_genes(cells)
  x <- select_genes(values, genes$gene)
  is_absent <- !genes$gene %in% colnames(values)
  if (!is.null(options$reference)) {
    reference <- normalise_genes(read_samples(options$reference, genes$gene))
    reference <- select_genes(reference, genes$gene)
    is_absent <- is_absent | !(apply(reference, 2, sd, na.rm = TRUE) > 0) %in% TRUE
    x <- map_from_reference(x, reference)
  }
  fractions <- proportions(abs(genes$weight) + all(genes$weight == 0))
  if (any(is_absent)) {
    finding <- sprintf(
      "Absent genes carry %.1f%% of the weight: %s.", 100 * sum(fractions[is_absent]),
      list_names(genes$gene[is_absent])
    )
    limit <- if (is.null(options$reference)) 0.25 else 0.5
    if (sum(fractions[is_absent]) > limit) raise_error(finding, " The limit is ", 100 * limit, "%.")
    message(finding, " They count as average.")
  }
  sds <- expand_rows(replace(genes$training_sd, genes$training_sd == 0, Inf), x)
  is_unusable <- is.na(x) | abs(x - expand_rows(genes$training_mean, x)) / sds > 3
  scores <- replace(compute_gene_scores(x), drop(is_unusable %*% fractions) > 0.5 + 1e-9, NA)
  if (settings[["has_covariates"]] == "1") {
    scores <- add_clinical_terms(scores, cells, options$labels)
  }
  if (anyNA(scores)) {
    message(
      "These samples get no score, as most genes are missing or outside the training range, or a ",
      "covariate is outside it: ", list_names(rownames(cells)[is.na(scores)]), ". Check the units."
    )
  }
  scores
}

# ---- Command line ----

parse_options <- function(arguments) {
  is_valid <- length(arguments) >= 2 && length(arguments) %% 2 == 0
  pairs <- matrix(if (is_valid) arguments[-(1:2)] else character(), nrow = 2)
  allowed <- c("--labels", "--reference")[settings[c("has_covariates", "needs_reference")] == "1"]
  lacks_reference <- "--reference" %in% setdiff(allowed, pairs[1, ])
  if (!is_valid || !all(pairs[1, ] %in% allowed) || lacks_reference) {
    usage <- c("--labels" = " [--labels FILE]", "--reference" = " --reference TABLE")[allowed]
    raise_error("Usage: Rscript score.R TABLE OUT", usage)
  }
  options <- setNames(as.list(pairs[2, ]), sub("--", "", pairs[1, ]))
  c(list(table = arguments[1], out = arguments[2]), options)
}

settings <- with(read_parameters("settings.csv", c("name", "value")), setNames(value, name))
genes <- read_parameters("weights.csv", "gene")
options <- parse_options(commandArgs(trailingOnly = TRUE))
cells <- read_samples(options$table, genes$gene)
write_scores(rownames(cells), score_samples(cells, options), options$out)
