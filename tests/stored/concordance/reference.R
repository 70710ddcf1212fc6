# Writes cohort.csv (synthetic), concordance.csv and cox.csv. Run it in this directory.
library(survival)
set.seed(1)
n <- 60
genes <- matrix(round(rnorm(n * 6), 1), n, dimnames = list(NULL, paste0("G", 1:6)))
site <- rep(0:2, length.out = n)
event_time <- rexp(n, exp(0.8 * genes[, 1] + 0.5 * site))
censoring_time <- rexp(n, 0.7)
cohort <- data.frame(
  time = ceiling(5 * pmin(event_time, censoring_time)),
  event = as.integer(event_time <= censoring_time),
  site, genes
)
write.csv(cohort, "cohort.csv", row.names = FALSE)

fits <- list(
  concordance(Surv(time, event) ~ G1, cohort, reverse = TRUE),
  concordance(Surv(time, event) ~ G1 + strata(site), cohort, reverse = TRUE)
)
write.csv(data.frame(
  stratified = 0:1,
  c_index = sapply(fits, coef),
  standard_error = sqrt(sapply(fits, vcov)),
  score_statistic = c(
    coxph(Surv(time, event) ~ G2 + G3, cohort, ties = "breslow")$score,
    coxph(Surv(time, event) ~ G2 + G3 + strata(site), cohort, ties = "breslow")$score
  )
), "concordance.csv", row.names = FALSE)

z <- scale(genes) * sqrt(n / (n - 1))
outcome <- Surv(cohort$time, cohort$event)
write.csv(data.frame(
  unstratified = coef(coxph(outcome ~ ridge(z, theta = 5, scale = FALSE), ties = "breslow")),
  stratified = coef(
    coxph(outcome ~ ridge(z, theta = 5, scale = FALSE) + strata(site), ties = "breslow")
  )
), "cox.csv", row.names = FALSE)
