import pyarrow as pa
import pytest

from assay.values.date_masks import DateMask


@pytest.mark.parametrize(
    ("mask", "fitting", "others"),
    [
        ("yyyy-MM-dd", ["2020-04-03"], ["2020-4-3", "20-04-03", "03/04/2020", "2020-02-30"]),
        ("d MMM uu", ["3 Apr 20", "13 Apr 20"], ["3 April 20", "3 Apr 2020"]),
        ("MMMM yyyy", ["April 2020"], ["Apr 2020"]),
        ("yyyy-MM-ddTHH:mm:ss.SSSXXX", ["2020-04-03T10:00:00.120+01:00"], ["2020-04-03T10:00:00.12Z"]),
    ],
)
def test_an_exact_mask_fixes_the_width_of_each_field(mask, fitting, others):
    fits = DateMask.of(mask, exact=True).read(pa.array(fitting + others), "UTC")[1]
    assert fits.tolist() == [True] * len(fitting) + [False] * len(others)
