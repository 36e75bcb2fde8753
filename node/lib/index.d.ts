// For code that requires `index.js` by its path, as the benchmarks do. Its lazy exports have no types of their own.
export * from '../types/index';
