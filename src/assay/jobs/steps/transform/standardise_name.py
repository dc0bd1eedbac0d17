from assay.jobs.standardiser import Standardiser
from assay.values.normal.names import PersonName, normal_name


class StandardiseNameStep(Standardiser):
    """Evens the spacing of a person's name, and gives capitals to one that is all in upper or lower case. Its words
    keep their order. Parts, which are read in the Western order unless a comma follows the family name: `title`,
    `given`, `middle`, `family`, `suffix`, `nickname`."""

    WANTED = "a person's name"
    FORM = PersonName

    def normal(self, text: str) -> PersonName | None:
        return normal_name(text)
