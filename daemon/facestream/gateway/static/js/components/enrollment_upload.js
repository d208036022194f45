// Uploading photos for enrollment, in batches. The service decides which person each file belongs to.

import { buildFormData, fetchJson } from "../api.js";

// Both are within the limits of one `POST people` request.
const MAX_BATCH_BYTES = 30e6;
const MAX_BATCH_FILE_COUNT = 50;
// The limit of `POST imports` and `POST syncs`, less an allowance for the form's other fields.
export const MAX_IMPORT_BYTES = 128e6;

export const countBytes = (photos) => photos.reduce((sum, photo) => sum + photo.file.size, 0);

export const postEnrollment = (fields) => fetchJson("people", { body: buildFormData(fields) });

/** Returns a file whose name is the relative path of `photo`. */
export const toUploadFile = ({ file, path }) => new File([file], path);

/** Packs `groups`, each an array of photos, into batches. A group is never split, even if it exceeds the limits. */
function packBatches(groups) {
  const batches = [];
  for (const group of groups) {
    const photos = [...(batches.at(-1) ?? []), ...group];
    if (batches.length && photos.length <= MAX_BATCH_FILE_COUNT && countBytes(photos) <= MAX_BATCH_BYTES) batches[batches.length - 1] = photos;
    else batches.push(group);
  }
  return batches;
}

/** Halves `photos` until each part fits in one request. Equal parts leave the service several faces to compare. */
function splitToFitRequest(photos) {
  if (photos.length === 1 || countBytes(photos) <= MAX_IMPORT_BYTES) return [photos];
  return [photos.slice(0, photos.length >> 1), photos.slice(photos.length >> 1)].flatMap(splitToFitRequest);
}

/** The service compares the faces in a small directory to tell one person's photos from several people's. */
function groupBySmallDirectory(photos) {
  const photosByDirectory = Map.groupBy(photos, ({ path }) => path.slice(0, path.lastIndexOf("/") + 1));
  return [...photosByDirectory.values()].flatMap((group) => (group.length < MAX_BATCH_FILE_COUNT ? splitToFitRequest(group) : group.map((photo) => [photo])));
}

/*
 * An uploader is {splitIntoBatches(photos), uploadBatch(photos, force)}. `uploadBatch` resolves to
 * {people: [{person, added, look_alike}], refusals: [{path, reason, person, can_force}], notices: [{source, message}]}.
 */

/** Enrolls every photo as the one person that `fields` selects by `id` or `name`. */
export function createPersonUploader(fields) {
  return {
    splitIntoBatches: (photos) => packBatches(photos.map((photo) => [photo])),
    async uploadBatch(photos, force) {
      const result = await postEnrollment({ ...fields, force, photos: photos.map(toUploadFile) });
      // An id without a name cannot create the person again if they are forgotten between two requests.
      if (result.person) fields = { id: result.person.id };
      const person = result.person ?? { name: fields.name };
      return {
        people: result.person ? [result] : [],
        refusals: result.refused.map(({ source, ...refusal }) => ({ path: source, person, ...refusal })),
        notices: [],
      };
    },
  };
}

/** Enrolls people by the directory and file names in `paths`, as `facestream enroll` does. */
export function createBulkUploader(fields, paths) {
  return {
    splitIntoBatches: (photos) => packBatches(groupBySmallDirectory(photos)),
    async uploadBatch(photos, force) {
      const body = buildFormData({ ...fields, force, paths: JSON.stringify(paths), photos: photos.map(toUploadFile) });
      const { people, files, notices } = await fetchJson("imports", { body });
      return { people, refusals: files.filter((file) => file.refused).map(({ refused, ...file }) => ({ reason: refused, ...file })), notices };
    },
  };
}
