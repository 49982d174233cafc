from .monitor import write_page as write_page
from .tables import DIAGNOSIS_TABLE_NAMES as DIAGNOSIS_TABLE_NAMES
from .tables import FURTHER_TABLE_NAMES as FURTHER_TABLE_NAMES
from .tables import TABLE_NAMES as TABLE_NAMES
from .write import report as report
