"""All patterns of column names and labels, and the functions that match them.

`match_names` applies a pattern to a whole name. `contains_words` searches the words of a name.
"""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowps.errors import InputError
from flowps.notes import list_names

NOTHING = r"[^\s\S]"

# Ids of samples, genes, patients and sites, for `match_names`.
ID = (
    r"((ensembl|entrez|ncbi|hugo|external)[\W_]*)?(sample|gene|probe(.?set)?|transcript)"
    r"[\W_]*(id|name|symbol)?|id|id_ref|target_id|name|(hugo.|hgnc.)?symbol"
)
ID_LIKE = (
    r".*(id|sample|gene|probe|patient|subject|case|entrez|name|number|code|ref).*|n[or]\.?"
    r"|x|v1|\.\.\.1"  # R's names for an unnamed column
)
ROW_NUMBERS = r"|x|\.\.\.1|unnamed: 0|index|row|#|no\.?"
FEATURE_ID = (
    r"((ensembl|entrez|hugo|hgnc)[\W_]*)?(gene|probe(.?set)?|transcript|symbol|assay|protein"
    r"|target|analyte|feature|variable)[\W_]*(id|name|symbol)?"
)
SYMBOL = r"((approved|hgnc|hugo|gene)[\W_]*)*symbols?|(external[\W_]*)?gene[\W_]*name"
PREVIOUS_SYMBOL = r"prev(ious)?[\W_]*symbols?"
#: GEOquery appends the channel to the name of a characteristic.
_CHANNEL = r"([\W_]+ch1)?"
_PERSON = "patient|subject|donor|participant|individual"
PATIENT = (
    rf"(x?_|bcr_|icgc_|cases?\.(0\.)?)?(({_PERSON}|case|pa?t)[\W_]*"
    r"(id|identifier|no\.?|nr|num|number|#|code|barcode|uuid|(display.)?name|submitter.id)"
    rf"|{_PERSON}|pid|mrn|u?subjid|target.usi|submitter.id(\.demographic)?){_CHANNEL}"
)
SAMPLE_ID = rf"sample[\W_]*(id|name)?|{PATIENT}"
#: A study centre or a laboratory batch, but not an anatomical site.
SITE = (
    r"((.*[\W_])?(batch|plate|subseries)|(seq|rna|library)batch"
    r"|((study|trial|clinical|enrol+ment|recruit(ing|ment)|treating|sequencing|tissue.source)"
    r"[\W_]*)?(site|cent(er|re)|hospital|institution))"
    rf"[\W_]*(id|no|nr|num|number|name|code)?{_CHANNEL}"
)

# Cell contents, for `match_names`.
NUMBER = r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)"
#: A category's short form and its word, which one column may mix when sheets are merged.
ABBREVIATIONS = {
    "f": "female", "m": "male", "y": "yes", "n": "no", "pos": "positive", "neg": "negative",
}  # fmt: skip

#: What programs write for an empty cell. `MISSING` adds what people and databases write.
NA_MARKER = r"|na|#?n/a|nan|<na>|null|--?|\.|\?"
_MISSING_WORD = (
    r"(response |status )?(unk(nown)?|missing)( [a-z]+)?|n[./ ]?a|nan|na_character|null|blank"
    r"|pending|tbd|discrepancy|indeterminate|no.(data|info\w*)|#(value|ref|name)"
    r"|(not?|non|un|in|unable.to|cannot.be)[\W_]*(avail\w*|applicable|eval\w*|assess\w*|reported"
    r"|determined|done|known|recorded|specified|collected|provided|tested|allowed.to.collect)"
)
_PHRASE = r"[\pP<> ]*(({0})([\pP ]+(or )?({0}))*( ?\(\w+\))?[\pP<> ]*)?"
MISSING = _PHRASE.format(_MISSING_WORD)
#: Outside an outcome, "NE" may be a subtype and "ND" a value below the detection limit.
MISSING_OUTCOME = _PHRASE.format(rf"{_MISSING_WORD}|n[./ ]?[de]|lost.to.follow.?up")
TRUE, FALSE = "1|100|true|t|yes|y", "0|false|f|no|n"
#: Labels that state that an event occurred, or that it did not.
EVENT = (
    r"(dead|died|death)([\W_].*)?|deceased|dod|event|relapsed?|recurr(ed|ence).*"
    r"|progress(ed|ion)|metastas[ie]s|(\w+ )?failure"
)
NO_EVENT = (
    r"alive.*|living|censor(ed)?|ned|none|lost.*|(disease|event|relapse|recurrence|progression)"
    r"[\W_]?free|(no|non|not)[\W_]?(event|relaps|recurr|progress|metasta).*"
)
RESPONSE_CATEGORY = (
    r"((non|ir|i|[cnpsu])[\W_]?)?(cr|pr|sd|pd|mr|nc|nr|rd|r|cri|crp|vgpr|n?[cd]b|dcb)"
    r"([/+](non-)?[cps][rd])*|rcb[\W_]?[0-3i]+(/i+)?|(clinical |radiographic |patholog\w+ )?"
    r"((complete|partial|very good partial|near complete|minor|minimal|mixed|good|poor|non?)?"
    r"[\W_]?(respon(se|der)|remission)|(stable|progressive|residual)([\W_]disease)?"
    r"|progression|no change|refractory|resistant|sensitive)( \(\w+\))?"
)

# Outcomes and follow-up, for `match_names`.
#: Names of the outcome column, in order of precedence.
OUTCOMES = ("response", "outcome", "responder", "relapse", "label", "class")
OUTCOME = "|".join(OUTCOMES)
#: Binary columns that are never selected as the outcome by default.
COVARIATE = "sex|gender|male|female|batch"
#: The GDC and TCGA store the times of dead and of living patients in separate columns.
DEATH_TIME = r"(.*\.)?(days.to.death|death.days.to)(\..*)?"
LAST_CONTACT_TIME = (
    r"(.*\.)?(days.to.last.(follow.?up|contact|known.alive)|last.contact.days.to)(\..*)?"
)

# Outcomes and follow-up, for `contains_words`.
_ENDPOINT = "os|pfs|dfs|rfs|efs|dss|dfi|pfi|dmfs|drfs|mfs|ttp|tte|surv|survival"
_TIME_UNIT = "time|days?|weeks?|months?|years?"
_EVENT_WORD = (
    r"relapsed?|recurr\w*|progress(ion|ed)?|death|dead|died|deceased|alive|vital|censor\w*|cens"
    r"|cnsr|fustat"
)
EVENT_COLUMN = rf"\b(({_ENDPOINT})(event|status)?|events?|metastasis|{_EVENT_WORD})\b|^status$"
#: Under such a name, 1 marks the event in some files and its absence in others.
REVERSIBLE_EVENT = r"cens|cnsr|alive|living|free\b|survived"
TIME_COLUMN = rf"\b({_ENDPOINT}|futime|fu|follow ?up|({_ENDPOINT})?({_TIME_UNIT}))\b"
NOT_FOLLOW_UP = (
    r"\b(age|birth|point|year of|diagnosis year|collection|biopsy|ischemi\w*|smok\w*|pack)\b"
)
#: Words that indicate the direction of an outcome, and words that invert it.
RESPONSE = "respon[sd]|remission"
GOOD_OUTCOME = (
    rf"{RESPONSE}|benefit|sensitiv|alive|living|surviv(ed|or)"
    r"|\b(r|cr|pr|pcr|ncr|vgpr|dcb|orr|ned|good)\b"
)
BAD_OUTCOME = (
    r"relaps|recurr|progress|metasta|resist|refractory|residual|death|dead|died|deceased|event"
    r"|mortality|failure|\b(nr|pd|rd|ndb|dod|poor|bad)\b"
)
NEGATION = r"\b(no\b|non|not\b|without\b|in(?=sensitiv))|free\b"
_POST_TREATMENT = (
    rf"\b(({_ENDPOINT})({_TIME_UNIT}|wk|mo|status|event|cens\w*|cnsr)?|{_EVENT_WORD}|futime|follow"
    r"|followup|last contact|event|respon(se|der)|outcome|benefit|bor|orr|dor|(ir|i)?recist|rcb"
    r"|pcr|remission|yp[tn])\b"
)
_BASELINE = r"\b(prior|previous|baseline|pre|history)\b"
#: An interval is post-treatment too, unless it ends at baseline.
_INTERVAL = r"\b(months|days to|time to|post)\b|^time$"
_ENDS_AT_BASELINE = r"\b(age|birth|since|menopaus\w+)\b"

# Kinds of confounder, for `contains_words`; `BIOLOGICAL_LABEL` is for `match_names`.
#: A study, a laboratory step or a quality metric.
TECHNICAL = (
    r"\b(batch|plate|study|cohort|dataset|series|platform|flow ?cell|lane|run|chip|slide|array|kit"
    r"|lab|laboratory|operator|technician|instrument|sequencer|scanner|library|extraction|ffpe"
    r"|preservation|fixation|storage|rin|dv ?200|reads|depth|mapped|mapping|duplication|mito\w*"
    r"|(scan|hyb\w*|seq\w*|processing) date)\d*\b"
)
#: A property of the patient, the tumour or the treatment.
BIOLOGICAL = (
    r"\b(age|sex|gender|male|female|race|ethnic\w*|menopaus\w*|smok\w*|ecog|karnofsky|[cp]?[tnm]"
    r"|stage|grade|gleason|nod(e|es|al)|size|metasta\w*|histolog\w*|subtype|subgroup|lineage|pam50"
    r"|er|pr|pgr|hr|her2|receptor|estrogen|progesterone|tnbc|ki ?67|pd ?l1|tmb|msi|mmr|hpv|ebv"
    r"|erlev|mut\w*|genotype|cytogenetics?|karyotype|methylat\w*|risk|ldh|cancer|tumou?r|disease"
    r"|tissue|biopsy site|diagnosis|arm|drugs?|treatment|therapy|regimen|prior|dose|invasion)\b"
)
BIOLOGICAL_LABEL = (
    r"pos(itive)?|neg(ative)?|(fe)?male|mut(ant|ated)?|wt|wild.?type|lum(inal)? ?[ab]"
)

# Rows and columns that are neither genes nor samples, for `match_names`.
#: Summary rows of aligners and read counters, and control probes.
CONTROL = (
    r"x?_*(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)|\*|lib(rary)?.?size"
    r"|n_(unmapped|multimapping|nofeature|ambiguous)|(un)?(assigned|mapped)([\W_].*)?|norm.factors"
    r"|affx[-.].*|ercc[-._]?\d{5}|sirv\d+|(pos_[a-f]|neg_[a-h])([(.].*)?|n(count|feature)_rna"
    r"|(neg|pos)([ai]tive)?[\W_]?(control|ctrl|probe|prb).*|(ge_bright|dark)corner\d?|\([+-]\)\w+"
    r"|qc .*|(inc|det|ext|amp) ctrl.*"
)
TOTAL = r"((grand|row|col|column)[\W_]*)?(totals?|sums?|means?|average|avg|median|stdev)"
#: The units in a single-sample file from RSEM, salmon, kallisto, StringTie or the GDC.
COUNTS = r"((raw|read|expected|est)[\W_]*)?counts?|numreads|unstranded"
ABUNDANCE = r"(tpm|[fr]pkm|cpm)(_unstranded|_conf_..)?|scaled_estimate"
GENE_ANNOTATION = (
    r"((gene|transcript|exon|effective|eff|hgnc)[\W_]?)?(length|width|start|end|strand|chr|chrom"
    r"|chromosome|id|name|symbol|description)|entrez.*|chromosome.name|(start|end).position"
    r"|seqnames|gc.content|coverage|basemean|aveexpr|logcpm|log2?[\W_]*f(c|old.?change)|lfcse|stat"
    r"|(.*detection|adj)?[\W_]*[pq][\W_]?val(ue)?s?([\W_].*)?|padj|fdr|lod|missing.data.freq\.?"
)
_MEASURE = f"{_TIME_UNIT}|status|event|score|stage|grade"
#: A name that contains one of these words is not a gene. Only "efs" is also a gene symbol.
_CLINICAL = (
    rf"(.*[^a-z0-9])?({OUTCOME}|{COVARIATE}|({_ENDPOINT})({_MEASURE})?|{_MEASURE}|age|race|bmi|ecog"
    "|timepoint|date|futime|fustat|follow|followup|death|dead|alive|censor|censored|recurrence|tmb"
    "|progression|pcr|rcb|recist|treatment|therapy|arm|dose|group|subtype|histology|tumou?r|size"
    f"|total|nodes|purity|risk|weight|height|{_PERSON}|pid|rin"
    "|patientid|subjectid|caseid|case.id|sample)([^a-z0-9].*)?"
)
#: Words of a full gene name, which may also contain a clinical word.
_GENE_DESCRIPTION = (
    r".*(protein|factor|receptor|domain|kinase|family|containing|associated|ligand|antigen|subunit"
    r"|suppressor|cell.death|homolog|binding|regulat|complex|complementation|blood.group|[a-z]{4}ase"
    r"|box|polypeptide|biosynth|induc|inhibitor|mobility|candidate|responsive|growth.response"
    r"|pseudogene|rna\W).*"
)


def match_names(pattern: str, names: Iterable[str]) -> np.ndarray:
    """Return a mask of the `names` that fully match an RE2 `pattern`, ignoring letter case."""
    if not isinstance(names, pa.Array | pa.ChunkedArray):
        names = pa.array(names if hasattr(names, "__len__") else list(names), pa.string())
    return np.array(pc.match_substring_regex(names, f"(?i)^(?:{pattern})$"), dtype=bool)


def build_pattern(names: Iterable[str | None]) -> str:
    """Return the pattern that matches exactly the given names."""
    return "|".join(re.escape(name.strip()) for name in names if name) or NOTHING


def split_words(name: object) -> str:
    """Return a name as lower-case words, split at punctuation and at changes of letter case.

    >>> split_words("OSCensor"), split_words("AgeAtDiagnosis"), split_words("pCR_status")
    ('os censor', 'age at diagnosis', 'pcr status')
    """
    boundary = r"[\W_]+|(?<=[a-z]{2})(?=[A-Z0-9])|(?<=[A-Za-z])(?=[A-Z][a-z])"
    return re.sub(boundary, " ", str(name)).strip().lower()


def contains_words(pattern: str, name: object) -> bool:
    """Return whether `pattern` occurs in a name, with or without splitting at letter case."""
    variants = split_words(name), re.sub(r"[\W_]+", " ", str(name)).strip().lower()
    return any(re.search(pattern, words) for words in variants)


def is_post_treatment(name: str) -> bool:
    """Return whether a column name denotes something that is known only after treatment.

    >>> list(map(is_post_treatment, ["age_at_death", "age_months", "prior_relapse"]))
    [True, False, False]
    """
    is_interval = contains_words(_INTERVAL, name) and not contains_words(_ENDS_AT_BASELINE, name)
    is_endpoint = contains_words(_POST_TREATMENT, name)
    return (is_endpoint or is_interval) and not contains_words(_BASELINE, name)


def match_clinical(names: Iterable[str]) -> np.ndarray:
    """Return a mask of the names that describe a patient rather than a gene.

    >>> match_clinical(["OS.time", "AgeAtDiagnosis", "OS9", "TP53 tumor protein p53"]).tolist()
    [True, True, False, False]
    """
    words = pc.replace_substring_regex(pa.array(names, pa.string()), "([a-z])([A-Z])", r"\1 \2")
    has_clinical_word = match_names(_CLINICAL, words) | match_names(_CLINICAL, names)
    is_measure = match_names(rf"(.*[\W_])?({_MEASURE}|response|factor)(\W*\(.*\))?", words)
    is_long = match_names(r"([^\W_]+[\W_]+){2}.+", names)
    mostly_long = is_long.sum() > max(100, len(is_long) / 2)
    is_gene = is_long & (match_names(_GENE_DESCRIPTION, words) | mostly_long)
    return has_clinical_word & ~(is_gene & (~is_measure | match_names(".*necrosis.*", words)))


@lru_cache(2**14)
def normalise_name(name: str) -> str:
    """Return a form of `name` that is invariant to letter case and to R's ``make.names``.

    >>> normalise_name("100-T") == normalise_name("X100.t")
    True
    """
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", normalize("NFC", name).lower()))


def find_column(
    name: str, columns: Iterable[str], option: str, suggestions: Collection[str] = ()
) -> str:
    """Return the column that `option` names. Letter case matters only to distinguish two."""
    columns, name = list(columns), name.strip()
    matches = [c for c in columns if c == name] or [c for c in columns if c.lower() == name.lower()]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are named {name!r}. Rename all but one.")
    if not matches:
        similar = list_names(get_close_matches(name, suggestions or columns) or columns)
        hint = f"Did you mean {similar}?" if similar.values else "Check the name, or give --labels."
        raise InputError(f"{option}: there is no column {name!r}. {hint}")
    return matches[0]
