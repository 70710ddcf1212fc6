# Write a synthetic cohort and the results of R's survival package on it.
# Run `Rscript generate.R` in this directory.
library(survival)
set.seed(1)
n <- 120
patient <- c(1:100, 1:20)
per_patient <- function(values) values[patient]
cohort <- data.frame(patient, site = per_patient(sample(3, 100, TRUE)))
cohort$arm <- per_patient(rbinom(100, 1, 0.5))
cohort$age <- per_patient(round(rnorm(100, 60, 10)))
marker <- per_patient(rnorm(100))
cohort$score <- round(marker + rnorm(n, sd = 0.3), 3)
death <- per_patient(rexp(100)) / exp(0.5 * marker - 0.6 * cohort$arm * marker + 0.3 * cohort$site)
last_visit <- per_patient(runif(100, 0, 2))
cohort$event <- as.integer(death <= last_visit)
cohort$time <- round(12 * pmin(death, last_visit), 6)
# The first patient is censored before any event.
cohort[cohort$patient == 1, c("time", "event")] <- 0
cohort$tied_time <- floor(cohort$time)
cohort$response <- as.integer(per_patient(runif(100)) < plogis(marker * cohort$arm))
write.csv(cohort, "cohort.csv", row.names = FALSE, quote = FALSE)

cohort$z <- as.vector(scale(cohort$score))
cohort$high <- cohort$score > 0
models <- list(
  plain = coxph(Surv(tied_time, event) ~ score + age, cohort),
  stratified = coxph(Surv(tied_time, event) ~ score + age + strata(site), cohort),
  clustered = coxph(Surv(time, event) ~ score + age + strata(site), cohort, cluster = patient),
  clustered_tied = coxph(Surv(tied_time, event) ~ score + age + strata(site), cohort, cluster = patient),
  per_sd = coxph(Surv(tied_time, event) ~ z + strata(site), cohort),
  per_sd_adjusted = coxph(Surv(tied_time, event) ~ z + age + strata(site), cohort),
  interaction = coxph(Surv(tied_time, event) ~ z * arm + strata(site), cohort),
  effect_in_high = coxph(Surv(tied_time, event) ~ arm + strata(site), cohort[cohort$high, ]),
  logistic = glm(response ~ z * arm + factor(site), binomial, cohort)
)
coefficients <- do.call(rbind, lapply(names(models), function(model) {
  fit <- models[[model]]
  data.frame(model, term = names(coef(fit)), estimate = coef(fit), se = sqrt(diag(vcov(fit))))
}))
write.csv(coefficients, "coefficients.csv", row.names = FALSE, quote = FALSE)

curve <- survfit(Surv(tied_time, event) ~ 1, cohort)
curve <- with(curve, data.frame(
  time, survival = surv, low = lower, high = upper, at_risk = n.risk, events = n.event,
  censored = n.censor
))
write.csv(curve, "kaplan_meier.csv", row.names = FALSE, quote = FALSE)

statistics <- c(
  log_rank = survdiff(Surv(tied_time, event) ~ high, cohort)$chisq,
  log_rank_stratified = survdiff(Surv(tied_time, event) ~ high + strata(site), cohort)$chisq,
  log_rank_sites = survdiff(Surv(tied_time, event) ~ site, cohort)$chisq,
  c_index = concordance(Surv(tied_time, event) ~ score + strata(site), cohort, reverse = TRUE)$concordance
)
statistics <- data.frame(name = names(statistics), value = statistics)
write.csv(statistics, "statistics.csv", row.names = FALSE, quote = FALSE)
